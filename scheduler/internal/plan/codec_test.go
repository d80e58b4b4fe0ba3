package plan

import (
	"errors"
	"os"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

func stored(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The files were written by the first release, and are never written again.
func TestFormatOneStillOpens(t *testing.T) {
	p, err := Decode(stored(t, "plan.v1"))
	if err != nil {
		t.Fatal(err)
	}
	b := p.Bind(10, nil)
	equal(t, sketch(b), list("10 a[1]x", "11 a[2]y", "12 b[2] each 11", "13 c[0] after 3, 12 any 10-11 each 5"))
	equal(t, b.Job(0), &events.JobAdded{
		JobHeader: events.JobHeader{Job: 10}, Name: "a", Index: new(int64(1)), Item: "x", Command: events.Command{"echo", "hi"},
		Needs:    events.Needs{Resources: events.Resources{CPUs: 500, Memory: events.GiB}, Requires: map[string]string{"zone": "a"}, Spot: events.SpotOnly},
		Priority: 7, Tags: list("t"), Supervisor: true, Retries: 2, TimeLimit: events.Hour, WaitLimit: events.Minute, AtMostOnce: true, Image: "debian",
	})
	equal(t, []any{p.Keys(), p.MaxParallel(), p.Outside().String()}, []any{list("k"), 2, "3, 5"})

	setups, err := DecodeSetups(stored(t, "setups.v1"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, setups.Get(0), wire.Setup{Image: "debian", Mounts: list("/a:/b"), Network: "none"})
	equal(t, setups.Get(1), wire.Setup{Inherit: true, Environ: list("A=1"), Env: map[string]string{"B": "2"}, Dir: "/w", Script: "#!/bin/sh"})

	if p, err = Decode(stored(t, "retry.v1")); err != nil {
		t.Fatal(err)
	}
	equal(t, sketch(p.Bind(20, nil)), list("20 a[2]y repeats 11", "21 b[2] each 20 repeats 12", "22 c[0] after 3, 21 any 10, 20 each 5 repeats 13"))
}

func TestANewerFormatIsRefused(t *testing.T) {
	if _, err := Decode([]byte{version + 1, 0x80}); !errors.Is(err, events.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

// use fails by panicking if Decode let through a plan with an index out of range.
func use(data []byte) {
	p, err := Decode(data)
	if err != nil {
		return
	}
	for _, reused := range [][]events.KeyedJobs{nil, {{Key: "k", Jobs: events.IDs(1)}}} {
		b := p.Bind(10, reused)
		b.IDs()
		for n := range min(b.Count(), 100) {
			b.Job(n)
		}
	}
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	for _, name := range list("plan.v1", "retry.v1") {
		data := stored(t, name)
		for i := range data {
			if _, err := Decode(data[:i]); err == nil {
				t.Errorf("%s opens when cut to %d bytes", name, i)
			}
			for bit := range 8 {
				data[i] ^= 1 << bit
				use(data)
				data[i] ^= 1 << bit
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(stored(f, "plan.v1"))
	f.Add(stored(f, "retry.v1"))
	f.Fuzz(func(_ *testing.T, data []byte) { use(data) })
}
