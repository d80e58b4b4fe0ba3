package events

// Format is the version of the event encoding that this release writes and reads.
const Format = 1

// Type names a kind of event, such as "job.added".
type Type string

// Event is one fact in the log. Its dynamic type is a pointer to one of this
// package's event structs.
type Event interface {
	// Head gives access to what every event has.
	Head() *Header
	// Kind is the type that belongs to the event's struct.
	Kind() Type
	details() string
}

// Header is what every event has.
type Header struct {
	// Seq is the event's place in the log, from 1. It is not in the payload.
	Seq     uint64 `json:"seq" msgpack:"-"`
	Version int    `json:"v"`
	Type    Type   `json:"type"`
	// Time never decreases along the log.
	Time Time `json:"time"`
}

// Head returns h.
func (h *Header) Head() *Header { return h }

// Stamp fills in the header of a new event.
func Stamp(e Event, seq uint64, at Time) {
	*e.Head() = Header{Seq: seq, Version: Format, Type: e.Kind(), Time: at}
}

// JobHeader starts every "job." event.
type JobHeader struct {
	Header
	Job JobID `json:"job"`
}

func (h *JobHeader) job() JobID { return h.Job }

// JobOf returns the job that e is about, or 0.
func JobOf(e Event) JobID {
	if about, ok := e.(interface{ job() JobID }); ok {
		return about.job()
	}
	return 0
}

// InstanceHeader starts every "instance." event.
type InstanceHeader struct {
	Header
	Instance InstanceID `json:"instance"`
	// InstanceType is empty for a joined host.
	InstanceType string `json:"instance_type"`
	Cause        Cause  `json:"cause"`
}

func (h *InstanceHeader) instance() InstanceID { return h.Instance }

// InstanceOf returns the instance that an "instance." event is about, or "".
func InstanceOf(e Event) InstanceID {
	if about, ok := e.(interface{ instance() InstanceID }); ok {
		return about.instance()
	}
	return ""
}

// Unknown is an event of a type that a later release added.
type Unknown struct {
	Header
	Job      JobID      `json:"job,omitempty"`
	Instance InstanceID `json:"instance,omitempty"`
}

// Kind is the type that the event was written with.
func (e *Unknown) Kind() Type           { return e.Type }
func (e *Unknown) job() JobID           { return e.Job }
func (e *Unknown) instance() InstanceID { return e.Instance }
