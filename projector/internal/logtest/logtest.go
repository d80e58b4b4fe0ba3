// Package logtest writes logs by hand, for the tests of the projector and its views.
package logtest

import (
	"time"

	"github.com/muster/muster/events"
)

// Start is the time of a log's first event.
var Start = events.TimeOf(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))

// Log is a log under construction.
type Log struct {
	Events      []events.Event
	elapsed     events.Duration
	lastJob     events.JobID
	submissions events.SubmissionID
	attempts    map[events.JobID]int
}

// At sets the time of the events that follow, counted from Start.
func (l *Log) At(elapsed events.Duration) *Log {
	l.elapsed = elapsed
	return l
}

// Add stamps and appends events.
func (l *Log) Add(batch ...events.Event) {
	for _, e := range batch {
		events.Stamp(e, uint64(len(l.Events)+1), Start.Add(l.elapsed))
		l.Events = append(l.Events, e)
	}
}

// About is the header of an event about a job.
func About(id events.JobID) events.JobHeader { return events.JobHeader{Job: id} }

// Job is an active job of default priority that needs so many CPUs.
func Job(cpus events.CPUs, tags ...string) events.JobAdded {
	return events.JobAdded{
		Queue: events.QueueActive, By: "ada", Command: events.Command{"true"}, Tags: tags,
		Needs: events.Needs{Resources: events.Resources{CPUs: cpus * events.CPU}}, Priority: events.DefaultPriority,
	}
}

// Accept accepts a submission of n jobs, and returns a function that adds the next.
func (l *Log) Accept(n int, by string) func(events.JobAdded) events.JobID {
	l.submissions++
	id, next := l.submissions, l.lastJob
	l.Add(&events.ClusterSubmitted{Submission: id, First: next + 1, Count: n, By: by})
	l.lastJob += events.JobID(n)
	return func(job events.JobAdded) events.JobID {
		next++
		job.Job, job.Submission = next, id
		l.Add(&job)
		return next
	}
}

// Submit accepts and adds a submission.
func (l *Log) Submit(jobs ...events.JobAdded) {
	add := l.Accept(len(jobs), jobs[0].By)
	for _, job := range jobs {
		add(job)
	}
}

// Create requests and creates an instance.
func (l *Log) Create(id events.InstanceID, instanceType string, m events.Machine) {
	head := events.InstanceHeader{Instance: id, InstanceType: instanceType}
	l.Add(&events.InstanceRequested{InstanceHeader: head, Machine: m}, &events.InstanceCreated{InstanceHeader: head})
}

// Ready makes an instance ready.
func (l *Log) Ready(id events.InstanceID) {
	l.Add(&events.InstanceReady{InstanceHeader: events.InstanceHeader{Instance: id}})
}

// Gone ends an instance.
func (l *Log) Gone(id events.InstanceID) {
	l.Add(&events.InstanceGone{InstanceHeader: events.InstanceHeader{Instance: id}})
}

// Run locks, assigns and starts a job.
func (l *Log) Run(id events.JobID, on events.InstanceID) {
	if l.attempts == nil {
		l.attempts = map[events.JobID]int{}
	}
	l.attempts[id]++
	l.Add(&events.JobLocked{JobHeader: About(id)},
		&events.JobAssigned{JobHeader: About(id), Instance: on, Attempt: l.attempts[id]},
		&events.JobStarted{JobHeader: About(id), Instance: on, Attempt: l.attempts[id]})
}

// Exit ends a running job with an exit code.
func (l *Log) Exit(id events.JobID, code int) {
	state := events.Succeeded
	if code != 0 {
		state = events.Failed
	}
	l.Add(&events.JobEnded{JobHeader: About(id), State: state, Cause: events.CauseExit, Result: events.Result{Attempt: l.attempts[id], ExitCode: &code}})
}

// Cancel ends a job that has no attempt.
func (l *Log) Cancel(id events.JobID) {
	l.Add(&events.JobEnded{JobHeader: About(id), State: events.Cancelled, Cause: events.CauseCancelled})
}
