package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/history"
	"github.com/muster/muster/events"
)

// moment is a flag's value that names a place in the log by sequence or by time.
type moment struct {
	text string
	history.Moment
}

// localLayouts are the forms without a zone, which mean local time.
var localLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func (m *moment) String() string { return m.text }
func (m *moment) Type() string   { return "SEQ|TIME" }

func (m *moment) Set(text string) (err error) {
	*m, err = parseMoment(text, time.Now())
	return err
}

func parseMoment(text string, now time.Time) (moment, error) {
	text = strings.TrimSpace(text)
	if seq, err := strconv.ParseUint(text, 10, 64); err == nil {
		return moment{text, history.Moment{Seq: seq}}, nil
	}
	t, err := parseTime(text, now)
	if err != nil {
		return moment{}, err
	}
	// Event times are nanoseconds in 64 bits, and 0 stands for none.
	if t.Year() < 1971 || t.Year() > 2200 {
		return moment{}, errors.New("give a time between the years 1971 and 2200")
	}
	return moment{text, history.Moment{Time: events.TimeOf(t)}}, nil
}

func parseTime(text string, now time.Time) (time.Time, error) {
	if text == "now" {
		return now, nil
	}
	var ago events.Duration
	span, saysAgo := strings.CutSuffix(text, "ago")
	// Without "ago", 15:04:05 is more likely a time of day than a length of time.
	if saysAgo || !strings.Contains(text, ":") {
		if err := ago.UnmarshalText([]byte(span)); err == nil || saysAgo {
			return now.Add(-ago.Std()), err
		}
	}
	stamp := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, stamp); err == nil {
		return t, nil
	}
	for _, layout := range localLayouts {
		if t, err := time.ParseInLocation(layout, stamp, now.Location()); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if clock, err := time.Parse(layout, text); err == nil {
			return lastAt(clock, now), nil
		}
	}
	return time.Time{}, errors.New(`give a sequence such as 41, a time such as 15:00 or 2030-01-31T15:00:00Z, or "10m ago"`)
}

// lastAt is the latest time, up to now, at which the local clock showed that time of day.
func lastAt(clock, now time.Time) time.Time {
	t := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
	if t.After(now) {
		return t.AddDate(0, 0, -1)
	}
	return t
}

func (m *moment) given() bool { return m.text != "" }
