package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"
)

// packed is a msgpack map of the given keys and values, in that order.
func packed(t testing.TB, pairs ...any) []byte {
	t.Helper()
	data := []byte{0x80 | byte(len(pairs)/2)}
	for _, value := range pairs {
		one, err := Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		data = append(data, one...)
	}
	return data
}

func TestUnknownFieldsAreSkippedAndKeysComeInAnyOrder(t *testing.T) {
	got, err := Decode(packed(t, "attempt", 2, "later", map[string]any{"a": []int{1, 2}}, "job", 7, "time", sampleTime,
		"type", "job.started", "seq", 99, "instance", "i-1", "v", 1, "more", 1.5))
	if err != nil {
		t.Fatal(err)
	}
	want := &JobStarted{JobHeader{Header{Version: 1, Type: TypeJobStarted, Time: sampleTime}, 7}, "i-1", 2}
	if diff := cmp.Diff(Event(want), got); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnknownTypeKeepsItsHeaderAndSubject(t *testing.T) {
	e, err := Decode(packed(t, "v", 1, "type", "job.migrated", "time", sampleTime, "job", 7, "to", "mars"))
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := e.(*Unknown); !ok || e.Head().Time != sampleTime || Subject(e) != "muster.events.job.7.migrated" || Summary(e) != "job 7 migrated" {
		t.Errorf("got %#v on %s: %s", e, Subject(e), Summary(e))
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	_, err := Decode(packed(t, "v", Format+1, "type", "job.added", "job", "of another shape"))
	if !errors.Is(err, ErrNewerFormat) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsNotAnEventIsRefused(t *testing.T) {
	for name, payload := range map[string][]byte{
		"nothing":     nil,
		"JSON":        []byte(`{"v":1,"type":"job.added"}`),
		"nil":         {0xc0},
		"no version":  packed(t, "type", "job.added"),
		"no type":     packed(t, "v", 1),
		"empty type":  packed(t, "v", 1, "type", ""),
		"wrong field": packed(t, "v", 1, "type", "job.added", "job", "seven"),
		"NaN CPUs":    packed(t, "v", 1, "type", "job.added", "cpus", math.NaN()),
		"bad range":   packed(t, "v", 1, "type", "job.added", "after", []string{"9-1"}),
	} {
		if e, err := Decode(payload); err == nil {
			t.Errorf("%s: got %#v", name, e)
		}
	}
	for _, e := range samples() {
		payload := mustEncode(t, e)
		for cut := range payload {
			if _, err := Decode(payload[:cut]); err == nil {
				t.Fatalf("%s decodes from %d of %d bytes", e.Kind(), cut, len(payload))
			}
		}
	}
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestOversizedPayloadsTakeLittleMemory(t *testing.T) {
	declared := func(code byte, n uint32) []byte { return binary.BigEndian.AppendUint32([]byte{code}, n) }
	const many = 2 << 20
	values := map[string][]byte{
		"a list that is not there":   declared(0xdd, math.MaxUint32),
		"a map that is not there":    declared(0xdf, math.MaxUint32),
		"a string that is not there": declared(0xdb, math.MaxUint32),
		"bytes that are not there":   declared(0xc6, math.MaxUint32),
		"an ext that is not there":   declared(0xc9, math.MaxUint32),
		"nested lists":               append(bytes.Repeat([]byte{0x91}, many), 0),
		"nested maps":                append(bytes.Repeat([]byte{0x81, 0xa1, 'k'}, many), 0),
		"empty structs":              append(declared(0xdd, many), bytes.Repeat([]byte{0x80}, many)...),
		"numbers for structs":        append(declared(0xdd, many), make([]byte, many)...),
	}
	for name, value := range values {
		raw := msgpack.RawMessage(value)
		event := packed(t, "v", 1, "type", "cluster.configured", "config", map[string]any{"instance_types": raw})
		request := packed(t, "jobs", raw)
		asList := slices.Concat([]byte{0x90 | byte(reflect.TypeFor[Submission]().NumField())}, value,
			bytes.Repeat([]byte{0xc0}, reflect.TypeFor[Submission]().NumField()-1))
		var errs [3]error
		spent := allocatedBy(func() {
			_, errs[0] = Decode(event)
			errs[1] = Unmarshal(request, new(Submission))
			errs[2] = Unmarshal(asList, new(Submission))
		})
		if slices.Contains(errs[:], nil) || spent > 1<<20 {
			t.Errorf("%s: errors %v after allocating %d bytes", name, errs, spent)
		}
	}
}

func TestLargeHonestMessagesAreRead(t *testing.T) {
	sub := Submission{Jobs: slices.Repeat([]JobSpec{{Command: Command{"a"}}}, 50_000)}
	sub.Jobs[0].Items = slices.Repeat([]string{"x"}, 200_000)
	data, err := Marshal(&sub)
	if err != nil {
		t.Fatal(err)
	}
	var back Submission
	if err := Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back, sub) {
		t.Errorf("got %d jobs, and %v", len(back.Jobs), err)
	}
}

func TestTheGuardPassesEveryFormOfValueExactly(t *testing.T) {
	values := []any{nil, true, float32(1), 1.5, time.Unix(1, 0), time.Unix(1, 1), time.Unix(1<<40, 1)}
	for _, n := range []int{0, 15, 31, 200, 70_000} {
		keys := map[int]bool{}
		for i := range n {
			keys[i] = true
		}
		values = append(values, strings.Repeat("a", n), make([]byte, n), make([]int, n), keys)
	}
	for shift := range 63 {
		values = append(values, uint64(1)<<shift, -int64(1)<<shift)
	}
	for _, value := range values {
		data, err := Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		w := walker{data: append(data, "next"...)}
		if err := w.value(nil, 0); err != nil || string(w.data[w.at:]) != "next" {
			t.Errorf("code %#x: %v, with %d bytes left", data[0], err, len(w.data)-w.at)
		}
	}
}

func checkPrintable(t *testing.T, text string) {
	t.Helper()
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Errorf("%q is not printable", text)
	}
}

func TestOddNamesStayOutOfSubjectsAndHeaders(t *testing.T) {
	for _, name := range []string{"a\r\nNats-Rollup: all", "\x1b[2J", "\xff\xfe", "a.*.>", "\u202egnp.exe", "\u009b31m", strings.Repeat("é", 5000)} {
		e := &JobAdded{JobHeader: JobHeader{Job: 1}, Name: name, By: name, Command: Command{name}}
		Stamp(e, 0, sampleTime)
		checkPrintable(t, Summary(e))
		if Subject(e) != "muster.events.job.1.added" || len(Summary(e)) > 2048 {
			t.Errorf("%q gives %s: %s", name, Subject(e), Summary(e))
		}
		if back, err := Decode(mustEncode(t, e)); err != nil || !reflect.DeepEqual(back, Event(e)) {
			t.Errorf("%q came back as %+v, %v", name, back, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range samples() {
		f.Add(mustEncode(f, e))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		e, err := Decode(payload)
		if err != nil {
			return
		}
		checkPrintable(t, Summary(e))
		if _, err := Encode(e); err != nil {
			t.Errorf("%#v cannot be encoded: %v", e, err)
		}
	})
}

func FuzzUnmarshalSubmission(f *testing.F) {
	for seed := range uint64(5) {
		var job JobSpec
		fill(reflect.ValueOf(&job).Elem(), newRandom(seed))
		f.Add(packed(f, "jobs", []JobSpec{job}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var sub Submission
		if Unmarshal(data, &sub) != nil {
			return
		}
		for _, job := range sub.Jobs {
			if key, err := job.Check(); err != nil {
				checkPrintable(t, key+err.Error())
			}
		}
	})
}
