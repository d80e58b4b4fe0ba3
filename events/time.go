package events

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Time is an instant in nanoseconds since 1970 UTC; zero means none. It is a
// timestamp in msgpack and RFC 3339 in JSON.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// UTC converts t.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// Add returns the instant d after t.
func (t Time) Add(d Duration) Time { return t + Time(d) }

// Sub returns how long after u it is at t.
func (t Time) Sub(u Time) Duration { return Duration(t - u) }

// String gives t to the second.
func (t Time) String() string { return t.UTC().Format(time.RFC3339) }

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return t.UTC().MarshalText() }

// UnmarshalText reads RFC 3339.
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	if err := parsed.UnmarshalText(text); err != nil {
		return err
	}
	*t = TimeOf(parsed)
	return nil
}

// EncodeMsgpack writes a msgpack timestamp.
func (t Time) EncodeMsgpack(enc *msgpack.Encoder) error { return enc.EncodeTime(t.UTC()) }

// DecodeMsgpack reads a msgpack timestamp.
func (t *Time) DecodeMsgpack(dec *msgpack.Decoder) error {
	parsed, err := dec.DecodeTime()
	*t = TimeOf(parsed)
	return err
}

// Duration is a length of time in nanoseconds. It is text such as "1h30m" in
// msgpack and JSON.
type Duration int64

// Common durations.
const (
	Millisecond = Duration(time.Millisecond)
	Second      = Duration(time.Second)
	Minute      = Duration(time.Minute)
	Hour        = Duration(time.Hour)
)

// maxDuration keeps every deadline far from overflow.
const maxDuration = 100 * 365 * 24 * Hour

// Std converts d.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String is time.Duration's, without zero units at the end.
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes d as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var (
	clockForm = regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$`)
	daysForm  = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// UnmarshalText reads "90s", "1h30m", "2d", "1:30:00" or "2-12:00:00". It
// refuses a bare number other than 0, and "1:30", whose units people disagree on.
func (d *Duration) UnmarshalText(text []byte) error {
	days, rest := "", strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	if strings.ContainsAny(rest, "0123456789") && strings.Contains(string(text), "M") && !strings.ContainsAny(rest, "hs") {
		return fmt.Errorf("%q could be minutes or months: write minutes as 5m, and days as 30d", text)
	}
	if m := clockForm.FindStringSubmatch(rest); m != nil {
		days, rest = m[1], m[2]+"h"+m[3]+"m"+m[4]+"s"
	} else if m := daysForm.FindStringSubmatch(rest); m != nil {
		days, rest = m[1], m[2]
		if rest == "" {
			rest = "0"
		}
	}
	parsed, err := time.ParseDuration(rest)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time such as 90s, 1h30m, 2d or 1:30:00", text)
	}
	wholeDays, _ := strconv.ParseFloat("0"+days, 64)
	inDays := math.Round(wholeDays * float64(24*Hour))
	if inDays+float64(parsed) > float64(maxDuration) {
		return fmt.Errorf("%q is longer than 100 years", text)
	}
	*d = Duration(inDays) + Duration(parsed)
	return nil
}

// EncodeMsgpack writes d as a string.
func (d Duration) EncodeMsgpack(enc *msgpack.Encoder) error { return enc.EncodeString(d.String()) }

// DecodeMsgpack reads what EncodeMsgpack wrote.
func (d *Duration) DecodeMsgpack(dec *msgpack.Decoder) error {
	text, err := dec.DecodeString()
	if err != nil {
		return err
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed)
	return err
}
