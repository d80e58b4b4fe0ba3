package events

import (
	"strconv"
	"strings"
)

// Names on the bus.
const (
	// Stream is the JetStream stream that holds the log.
	Stream = "MUSTER"
	// SubjectPrefix starts the subject of every committed event.
	SubjectPrefix = "muster.events."
	// SummaryHeader holds [Summary] on every event's message.
	SummaryHeader = "Muster-Summary"
	// APIPrefix, followed by a verb, is the subject of a request to the dispatcher.
	APIPrefix = "muster.api."
)

// Subject is where e is stored and republished, such as muster.events.job.7.started.
func Subject(e Event) string {
	group, name, _ := strings.Cut(string(e.Kind()), ".")
	switch group {
	case "job":
		return SubjectPrefix + "job." + strconv.FormatUint(uint64(JobOf(e)), 10) + "." + name
	case "instance":
		return SubjectPrefix + "instance." + string(InstanceOf(e)) + "." + name
	default:
		return SubjectPrefix + string(e.Kind())
	}
}
