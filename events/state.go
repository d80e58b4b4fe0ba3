package events

// State is where a job is in its life.
type State string

// The states of a job. A job is locked when capacity is committed to it.
const (
	Queued    State = "queued"
	Locked    State = "locked"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether s is final.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Queue is the part of the scheduling queue that holds a queued job.
type Queue string

// The queues.
const (
	QueueActive        Queue = "active"
	QueueBackoff       Queue = "backoff"
	QueueUnschedulable Queue = "unschedulable"
	QueueGated         Queue = "gated"
)

// InstanceState is where an instance is in its life.
type InstanceState string

// The states of an instance.
const (
	StateRequested InstanceState = "requested"
	StateCreated   InstanceState = "created"
	StateReady     InstanceState = "ready"
	StateStopping  InstanceState = "stopping"
	StateGone      InstanceState = "gone"
	StateRefused   InstanceState = "refused"
)

// Mode is an operator's instruction about an instance.
type Mode string

// The modes. ModeKill is only ever asked for: it stops the instance at once.
const (
	ModeRun   Mode = "run"
	ModeHold  Mode = "hold"
	ModeDrain Mode = "drain"
	ModeKill  Mode = "kill"
)
