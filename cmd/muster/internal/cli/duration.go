package cli

import "github.com/muster/muster/events"

// duration is a flag's value that reads a length of time as job files do.
type duration struct{ events.Duration }

func (d *duration) Set(text string) error { return d.UnmarshalText([]byte(text)) }
func (d *duration) Type() string          { return "DURATION" }

// String is empty for 0, which keeps it out of the help.
func (d *duration) String() string {
	if d.Duration == 0 {
		return ""
	}
	return d.Duration.String()
}
