package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

// Submit a job, wait for it and print its output.
func Example() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Data: os.Getenv("MUSTER_DATA")})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	receipt, err := c.Submit(ctx, events.Submission{Jobs: []events.JobSpec{{Command: events.Command{"echo", "hello"}}}})
	if err != nil {
		log.Panic(err)
	}
	if _, err := c.Wait(ctx, events.Selector{Jobs: receipt.IDs()}); err != nil {
		log.Panic(err)
	}
	if err := c.Output(ctx, client.OutputQuery{Job: receipt.First}, os.Stdout, os.Stderr); err != nil {
		log.Panic(err)
	}
	// Output: hello
}

// A key makes a submission safe to repeat, even from another process. A refusal has a code.
func ExampleClient_Submit() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Data: os.Getenv("MUSTER_DATA")})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	nightly := events.Submission{Jobs: []events.JobSpec{{Command: events.Shell("echo part $MUSTER_INDEX"), Array: "1-3", Key: "nightly-42"}}}
	first, err := c.Submit(ctx, nightly)
	if err != nil {
		log.Panic(err)
	}
	again, err := c.Submit(ctx, nightly)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(first.Count, "jobs; the same again:", again.First == first.First)

	_, err = c.Submit(ctx, events.Submission{Jobs: []events.JobSpec{{Name: "no command"}}})
	fmt.Println("invalid:", events.CodeOf(err) == events.CodeInvalid)
	// Output:
	// 3 jobs; the same again: true
	// invalid: true
}

// A job that fails is no error: it shows in the counts.
func ExampleClient_Wait() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Data: os.Getenv("MUSTER_DATA")})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	receipt, err := c.Submit(ctx, events.Submission{Jobs: []events.JobSpec{
		{Name: "build", Command: events.Shell("true")},
		{Name: "test", Command: events.Shell("exit 3"), After: []string{"build"}},
		{Name: "ship", Command: events.Shell("true"), After: []string{"test"}},
	}})
	if err != nil {
		log.Panic(err)
	}
	counts, err := c.Wait(ctx, events.Selector{Submission: receipt.Submission})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(counts.Succeeded, "succeeded,", counts.Failed, "failed,", counts.Cancelled, "cancelled")
	// Output: 1 succeeded, 1 failed, 1 cancelled
}

func ExampleClient_Status() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Data: os.Getenv("MUSTER_DATA")})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	receipt, err := c.Submit(ctx, events.Submission{Jobs: []events.JobSpec{
		{Name: "draft", Command: events.Shell("true"), Priority: new(0)},
		{Name: "print", Command: events.Shell("true"), After: []string{"draft"}},
	}})
	if err != nil {
		log.Panic(err)
	}
	status, err := c.Status(ctx, events.StatusQuery{Selector: events.Selector{Jobs: receipt.IDs()}})
	if err != nil {
		log.Panic(err)
	}
	for _, job := range status.Jobs {
		fmt.Println(job.Name, job.State, job.Reason)
	}
	// Unordered output:
	// draft queued priority_zero
	// print queued dependency
}

// A subscriber that keeps the last sequence number it has handled goes on from the next, and misses nothing.
func ExampleClient_Subscribe() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Data: os.Getenv("MUSTER_DATA")})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	info, err := c.Info(ctx)
	if err != nil {
		log.Panic(err)
	}
	receipt, err := c.Submit(ctx, events.Submission{Jobs: []events.JobSpec{{Command: events.Shell("exit 7")}}})
	if err != nil {
		log.Panic(err)
	}
	for e, err := range c.Subscribe(ctx, info.Seq+1) {
		if err != nil {
			log.Panic(err)
		}
		if end, ok := e.(*events.JobEnded); ok && end.Job == receipt.First {
			fmt.Println(end.Type, "with exit code", *end.ExitCode)
			break
		}
	}
	// Output: job.failed with exit code 7
}
