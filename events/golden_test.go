package events

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files from the samples")

// A golden file has four lines: an event's subject, summary, JSON and payload.
// Logs are kept for ever, so a change to a payload must leave the old one readable.
func TestEveryTypeKeepsItsBytes(t *testing.T) {
	for _, e := range samples() {
		t.Run(string(e.Kind()), func(t *testing.T) {
			asJSON, err := json.Marshal(e)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprintf("%s\n%s\n%s\n%x\n", Subject(e), Summary(e), asJSON, mustEncode(t, e))
			path := filepath.Join("testdata", "golden", string(e.Kind())+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatalf("%v: run go test ./events -update", err)
			}
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("if this change is meant, run go test ./events -update (-golden +now):\n%s", diff)
			}
			payload, err := hex.DecodeString(strings.Split(string(want), "\n")[3])
			if err != nil {
				t.Fatal(err)
			}
			decoded, err := Decode(payload)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(e, decoded); diff != "" {
				t.Errorf("the golden payload reads differently (-want +got):\n%s", diff)
			}
		})
	}
}

func TestJSONReadsBackAsTheSameEvent(t *testing.T) {
	for _, e := range samples() {
		data, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		back := blanks[e.Kind()]()
		if err := json.Unmarshal(data, back); err != nil {
			t.Fatalf("%s: %v", data, err)
		}
		if diff := cmp.Diff(e, back); diff != "" {
			t.Errorf("%s (-want +got):\n%s", e.Kind(), diff)
		}
	}
}

func TestThePayloadHasTheJSONNames(t *testing.T) {
	for _, e := range samples() {
		var fromJSON, fromPayload map[string]any
		data, _ := json.Marshal(e)
		if err := json.Unmarshal(data, &fromJSON); err != nil {
			t.Fatal(err)
		}
		if err := Unmarshal(mustEncode(t, e), &fromPayload); err != nil {
			t.Fatal(err)
		}
		delete(fromJSON, "seq")
		// Through JSON, so that the two have the same number and time types.
		fromPayload["time"] = fromJSON["time"]
		if until, ok := fromPayload["until"].(interface{ UnixNano() int64 }); ok {
			fromPayload["until"] = Time(until.UnixNano())
		}
		want, _ := json.Marshal(fromJSON)
		if got, _ := json.Marshal(fromPayload); !bytes.Equal(got, want) {
			t.Errorf("payload %s\n   JSON %s", got, want)
		}
	}
}

// The table-driven codec must equal the library's walk for any values, also of fields added later.
func TestEventsAreCodedAsTheLibraryWould(t *testing.T) {
	for _, kind := range Types() {
		for seed := range uint64(40) {
			e := blanks[kind]()
			fill(reflect.ValueOf(e).Elem(), newRandom(seed))
			*e.Head() = Header{Version: Format, Type: kind, Time: sampleTime}
			want, err := Marshal(e)
			if err != nil {
				t.Fatal(err)
			}
			if got := mustEncode(t, e); !bytes.Equal(got, want) {
				t.Fatalf("%s, seed %d:\n got %q\nwant %q", kind, seed, got, want)
			}
			got, err := Decode(want)
			if err != nil {
				t.Fatalf("%s, seed %d: %v", kind, seed, err)
			}
			if diff := cmp.Diff(e, got); diff != "" {
				t.Fatalf("%s, seed %d (-want +got):\n%s", kind, seed, diff)
			}
		}
	}
}
