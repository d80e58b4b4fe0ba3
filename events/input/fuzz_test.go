package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/events"
)

func checkRefusal(t *testing.T, err error) {
	t.Helper()
	if code := events.CodeOf(err); code != events.CodeInvalid && code != events.CodeTooLarge {
		t.Errorf("%v has code %q", err, code)
	}
	if !utf8.ValidString(err.Error()) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Errorf("%q is not one printable line", err)
	}
}

func FuzzJobFile(f *testing.F) {
	formats := list("yaml", "json", "jsonl", "script", "lines")
	for i, seed := range list(everyKey, `{"jobs":[{"command":["a",1],"env":["A=1"]}]}`, "{\"command\":\"a\"}\n{}", "#!/bin/sh\r\n", "a\n#b\n") {
		f.Add(uint8(i), []byte(seed))
	}
	f.Add(uint8(0), []byte("x-a: &a {name: \"\\e\"}\njobs:\n- <<: *a\n- command: ! a\n"))
	f.Fuzz(func(t *testing.T, format uint8, data []byte) {
		// The reader is not local, so that no input names a file of this machine.
		r := jobReader{each: func(job *spec) error {
			if key, err := job.Check(); err != nil {
				t.Errorf("a job with a bad %s was let through: %v", key, err)
			}
			return nil
		}}
		if err := r.scan(formats[int(format)%len(formats)], data); err != nil {
			checkRefusal(t, err)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte("instance_types: [{name: a, cpus: 1, memory: 1G}]\ntimeouts: {idle: 1m}\njob_defaults: {env: [A=1]}\nadvertise: nats://a:1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := source("").parseYAML(data)
		if len(documents) > 0 {
			_, err = Overlay{root: &documents[0]}.Apply(events.DefaultConfig())
		}
		if err != nil {
			checkRefusal(t, err)
		}
	})
}

func FuzzJSONEqualsTheStandardLibrary(f *testing.F) {
	f.Add([]byte(` {"a\\": [1.50, -0, true, null, "\u00e9\"", {}, []], "": {"b" : "c"}} `))
	f.Fuzz(func(t *testing.T, data []byte) {
		n, err := source("").parseJSON(data, 1)
		if err != nil || !utf8.Valid(data) {
			return
		}
		var want any
		standard := json.NewDecoder(bytes.NewReader(data))
		standard.UseNumber()
		if err := standard.Decode(&want); err != nil || !same(&n, want) {
			t.Errorf("got %+v, want %v, %v", n, want, err)
		}
	})
}

func same(n *node, want any) bool {
	switch want := want.(type) {
	case nil:
		return n.kind == kindNull
	case []any:
		ok := n.kind == kindList && len(n.kids) == len(want)
		for i := range want {
			ok = ok && same(&n.kids[i], want[i])
		}
		return ok
	case map[string]any:
		ok := n.kind == kindMap && len(n.kids) == 2*len(want)
		for key, value := range n.pairs {
			ok = ok && same(value, want[key.text])
		}
		return ok
	default:
		return n.kind == kindScalar && n.text == fmt.Sprint(want)
	}
}

func BenchmarkReadJobs(b *testing.B) {
	const n = 100_000
	for _, c := range []struct{ format, open, job, end string }{
		{"lines", "", "gzip part.%d\n", ""},
		{"jsonl", "", `{"command": "gzip part.%d", "memory": "1G"}` + "\n", ""},
		{"json", "[", `{"command": "gzip part.%d", "memory": "1G"},` + "\n", "{}]"},
		{"yaml", "", "- command: gzip part.%d\n  memory: 1G\n", ""},
	} {
		data := []byte(c.open)
		for i := range n {
			data = fmt.Appendf(data, c.job, i)
		}
		data = append(data, c.end...)
		b.Run(c.format, func(b *testing.B) {
			for b.Loop() {
				if _, err := ReadJobs(File{Path: "-", Stdin: bytes.NewReader(data), Format: c.format}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/job")
		})
	}
}
