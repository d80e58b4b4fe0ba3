package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

var pin = flag.String("pin", "", "write a data folder of the current format to this new file, such as testdata/format2.tar.gz")

const pinnedConfig = oneSlot + "history: {hot_events: 100}\noutput: {max_age: 0}\n"

const pinnedJobs = `
- {name: good, tags: [kept], key: once, command: 'echo good; echo aside >&2'}
- {name: bad, retries: 1, command: 'echo "attempt $MUSTER_ATTEMPT"; test "$MUSTER_JOB_ID" != 2'}
- {name: doomed, after: bad, command: echo spared}
- {name: held, priority: 0, env: {WORD: kept}, command: 'echo "$WORD"'}
- {name: each, after: held, items: [a, b c], command: 'echo "$MUSTER_ITEM"'}
- {name: huge, cpus: 2, command: echo fits}
`

// Each file in testdata is a data folder that one format stored, with an archive,
// a snapshot, output and jobs that still wait. They are never rewritten.
func TestEveryPinnedDataFolderOpensWhole(t *testing.T) {
	if *pin != "" {
		newWorld(t).writePinned(*pin)
		return
	}
	fixtures, _ := filepath.Glob("testdata/format*.tar.gz")
	equal(t, "fixtures exist", len(fixtures) > 0, true)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			w := newWorld(t)
			packed, err := os.ReadFile(fixture)
			w.check(err)
			w.shell("tar -xzof " + w.write("fixture.tar.gz", string(packed)))
			digest := strings.TrimSpace(w.read("digest"))

			contains(t, w.muster("replay", "--verify", "--digest", digest), "The kept digest")
			equal(t, "counts", w.status().Counts, events.Counts{Queued: 4, Succeeded: 1, Failed: 1, Cancelled: 1001})
			equal(t, "a story", w.story("2"), "added locked assigned started unlocked backoff activated locked assigned started failed")
			equal(t, "an earlier attempt's output", w.muster("logs", "2", "--attempt", "1"), "attempt 1\n")
			equal(t, "stderr", w.exits(0, "logs", "--tag", "kept").stderr.String(), "aside\n")
			contains(t, w.muster("why", "7"), "needs 2 CPUs")

			w.serve(fourSlots)
			equal(t, "a known key", w.submit("--key", "once", "true"), "1")
			equal(t, "retried", w.muster("retry", "2"), "1008\n1009\n")
			w.muster("update", "4", "--priority", "1")
			w.muster("wait", "4-7", "1008-1009")
			equal(t, "output", w.muster("logs", "4-7", "1008-1009"), "kept\na\nb c\nfits\nattempt 1\nspared\n")
			w.muster("replay", "--verify", "--digest", digest)
		})
	}
}

// writePinned leaves out the credentials, which a dispatcher makes anew.
func (w *world) writePinned(name string) {
	path, err := filepath.Abs(name)
	w.check(err)
	w.serve(pinnedConfig)
	w.submit("--dir", "scratch", "--inherit-env=false", "-f", w.write("jobs.yaml", pinnedJobs))
	w.exits(1, "wait", "1-3")
	w.submit("--dir", "scratch", "--inherit-env=false", "--priority", "0", "--array", "1-1000", "true")
	w.muster("cancel", "--submission", "2")
	w.muster("instances", "kill", "i-1")
	w.eventually("the instance is gone", func() bool { return len(ask[events.Fleet](w, "instances").Instances) == 0 })
	w.awaitPurge(1800)
	w.halt()
	w.shell(`muster replay --verify | sed -n 's/^Digest: //p' > digest
set -C; tar -cz digest data/jetstream data/log.tail > '` + path + "'")
}
