package events

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Time is an instant in nanoseconds since 1970 UTC; zero means none. It is a
// timestamp in msgpack and RFC 3339 in JSON.
type Time int64

// TimeOf converts t. The zero time is none, and a time outside the years 1678
// to 2262 becomes the nearest that a Time can hold.
func TimeOf(t time.Time) Time {
	const seconds = math.MaxInt64 / int64(time.Second)
	switch unix := t.Unix(); {
	case t.IsZero():
		return 0
	case unix >= seconds:
		return math.MaxInt64
	case unix < -seconds:
		return math.MinInt64
	}
	return Time(t.UnixNano())
}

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
	termForm  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *(\pL+) *`)
)

// timeUnits gives each unit as a multiple of one that time.ParseDuration knows.
var timeUnits = map[string]struct {
	base  string
	times Duration
}{
	"ns": {"ns", 1}, "us": {"us", 1}, "µs": {"us", 1}, "ms": {"ms", 1},
	"s": {"s", 1}, "sec": {"s", 1}, "secs": {"s", 1}, "second": {"s", 1}, "seconds": {"s", 1},
	"m": {"m", 1}, "min": {"m", 1}, "mins": {"m", 1}, "minute": {"m", 1}, "minutes": {"m", 1},
	"h": {"h", 1}, "hr": {"h", 1}, "hrs": {"h", 1}, "hour": {"h", 1}, "hours": {"h", 1},
	"d": {"h", 24}, "day": {"h", 24}, "days": {"h", 24},
	"w": {"h", 7 * 24}, "week": {"h", 7 * 24}, "weeks": {"h", 7 * 24},
}

// UnmarshalText reads "90s", "1h30m", "2d", "10 min", "1:30:00" or
// "2-12:00:00". It refuses a bare number other than 0, and "1:30" and "5M",
// whose units people disagree on.
func (d *Duration) UnmarshalText(text []byte) error {
	rest := strings.TrimSpace(string(text))
	if m := clockForm.FindStringSubmatch(rest); m != nil {
		rest = "0" + m[1] + "d" + m[2] + "h" + m[3] + "m" + m[4] + "s"
	} else if rest == "0" {
		rest = "0s"
	}
	var total Duration
	for first := true; first || rest != ""; first = false {
		m := termForm.FindStringSubmatch(rest)
		if m == nil || timeUnits[strings.ToLower(m[2])].base == "" {
			return fmt.Errorf("%q is not a length of time such as 90s, 1h30m, 2d or 1:30:00", text)
		}
		if m[2] == "M" && first {
			return fmt.Errorf("%q could be minutes or months: write minutes as 5m, and days as 30d", text)
		}
		unit := timeUnits[strings.ToLower(m[2])]
		term, err := time.ParseDuration(m[1] + unit.base)
		if err != nil || Duration(term) > (maxDuration-total)/unit.times {
			return fmt.Errorf("%q is longer than 100 years", text)
		}
		total += Duration(term) * unit.times
		rest = rest[len(m[0]):]
	}
	*d = total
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
