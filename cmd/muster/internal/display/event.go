package display

import (
	"fmt"

	"github.com/muster/muster/events"
)

// Event prints one line of the log: the sequence, the time and the summary.
func Event(s *Screen, e events.Event) error {
	color := Plain
	switch e := e.(type) {
	case *events.JobEnded:
		color = stateColor(e.State)
	case *events.InstanceRefused:
		color = Yellow
	}
	head := e.Head()
	stamp := fmt.Sprintf("%6d  %s", head.Seq, head.Time.UTC().Local().Format("2006-01-02T15:04:05.000Z07:00"))
	_, err := fmt.Fprintf(s, "%s  %s\n", s.Paint(Dim, stamp), s.Paint(color, events.Summary(e)))
	return err
}
