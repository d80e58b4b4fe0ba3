package cli

import (
	"testing"
	"time"

	"github.com/muster/muster/cmd/muster/internal/history"
	"github.com/muster/muster/events"
)

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("east", 2*60*60))
	utc := func(day, hour, minute int) history.Moment {
		return history.Moment{Time: events.TimeOf(time.Date(2030, 1, day, hour, minute, 0, 0, time.UTC))}
	}
	for text, want := range map[string]history.Moment{
		"0":                         {},
		" 41 ":                      {Seq: 41},
		"now":                       utc(31, 10, 0),
		"10m ago":                   utc(31, 9, 50),
		"10m":                       utc(31, 9, 50),
		"2d ago":                    utc(29, 10, 0),
		"1:30:00 ago":               utc(31, 8, 30),
		"2030-01-29T15:00:00Z":      utc(29, 15, 0),
		"2030-01-29t15:00:00z":      utc(29, 15, 0),
		"2030-01-29 15:00:00+01:00": utc(29, 14, 0),
		"2030-01-29 15:00":          utc(29, 13, 0),
		"9:30":                      utc(31, 7, 30),
		"15:00:00":                  utc(30, 13, 0),
		"2030-01-29":                utc(28, 22, 0),
	} {
		if got, err := parseMoment(text, now); err != nil || got.Moment != want || !got.given() {
			t.Errorf("%q is %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "10 ago", "ago", "25:00", "teatime", "2030-02-30", "0001-01-01", "9999-01-01"} {
		if got, err := parseMoment(text, now); err == nil {
			t.Errorf("%q was taken for %+v", text, got)
		}
	}
}
