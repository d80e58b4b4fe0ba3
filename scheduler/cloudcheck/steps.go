package cloudcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

// await reads the log on from the last step, until judge has a detail or an error.
func (c *check) await(ctx context.Context, judge func(events.Event) (string, error)) (string, error) {
	for e, err := range c.client.Subscribe(ctx, c.seq+1) {
		if err != nil {
			return "", cmp.Or(context.Cause(ctx), err)
		}
		c.seq = e.Head().Seq
		if detail, err := judge(e); detail != "" || err != nil {
			return detail, err
		}
	}
	return "", context.Cause(ctx)
}

func (c *check) launch(ctx context.Context) (string, error) {
	receipt, err := c.client.Submit(ctx, events.Submission{Jobs: []events.JobSpec{{
		Name: "cloud-check", Command: events.Command{"sh", "-ec", `touch written; echo "$(id -un) on $(uname -sm)"`},
		CPUs: new(events.CPU / 10), Spot: events.SpotAllow, Dir: events.Scratch,
	}}})
	if err != nil {
		return "", err
	}
	if len(receipt.Warnings) > 0 {
		return "", errors.New(strings.Join(receipt.Warnings, "; "))
	}
	var throttled error
	detail, err := c.await(ctx, func(e events.Event) (string, error) {
		switch e := e.(type) {
		case *events.InstanceCreated:
			c.providerID = e.ProviderID
			return fmt.Sprintf("%s, of type %s", e.ProviderID, e.InstanceType), nil
		case *events.InstanceRefused:
			refusal := fmt.Errorf("refused (%s): %s", e.Cause, e.Message)
			if e.Cause != events.CauseThrottled {
				return "", refusal
			}
			throttled = refusal
		}
		return "", nil
	})
	if err != nil && throttled != nil {
		err = fmt.Errorf("%w; before that, %w", err, throttled)
	}
	return detail, err
}

func (c *check) boot(ctx context.Context) (string, error) {
	return c.await(ctx, func(e events.Event) (string, error) {
		switch e := e.(type) {
		case *events.InstanceReady:
			return "its agent reported", nil
		case *events.InstanceStopping:
			return "", fmt.Errorf("%s: check that %s reaches the bus and the HTTP server, and read its console",
				cmp.Or(e.Message, string(e.Cause)), c.providerID)
		}
		return "", nil
	})
}

func (c *check) job(ctx context.Context) (string, error) {
	return c.await(ctx, func(e events.Event) (string, error) {
		ended, ok := e.(*events.JobEnded)
		if !ok {
			return "", nil
		}
		var stdout, stderr strings.Builder
		err := c.client.Output(ctx, client.OutputQuery{Job: ended.Job, Ended: &ended.Result}, &stdout, &stderr)
		if ended.State != events.Succeeded {
			return "", fmt.Errorf("%s (%s): %s", ended.State, ended.Cause, strings.TrimSpace(ended.Message+" "+stderr.String()))
		}
		if err == nil && stdout.Len() == 0 {
			err = errors.New("it succeeded, but its output did not arrive")
		}
		return "ran as " + strings.TrimSpace(stdout.String()), err
	})
}

func (c *check) destroy(ctx context.Context) (string, error) {
	if err := c.client.Stop(ctx, true); err != nil {
		return "", fmt.Errorf("%s may still be running: %w", cmp.Or(c.providerID, "an instance"), cmp.Or(context.Cause(ctx), err))
	}
	if c.providerID == "" {
		return "no instance is left", nil
	}
	return c.providerID + " is gone", nil
}
