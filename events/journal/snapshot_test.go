package journal

import (
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// noise does not compress.
func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func saveSnapshot(t *testing.T, j *Journal, seq uint64, state string) {
	t.Helper()
	check(t, j.SaveSnapshot(t.Context(), seq, func(w io.Writer) error {
		_, err := io.WriteString(w, state)
		return err
	}))
}

func wantSnapshot(t *testing.T, j *Journal, upTo, wantSeq uint64, want string) {
	t.Helper()
	var state []byte
	seq, err := j.LoadSnapshot(t.Context(), upTo, func(r io.Reader) (err error) {
		if state, err = io.ReadAll(r); string(state) == "unreadable" {
			return errors.New("of another release")
		}
		return err
	})
	check(t, err)
	equal(t, "snapshot", seq, wantSeq)
	equal(t, "state", string(state), want)
}

func TestTheNewestTwoSnapshotsAreKept(t *testing.T) {
	j := fresh(t)
	grow(t, j, 100)
	wantSnapshot(t, j, 0, 0, "")
	large := string(noise(1, 4<<20))
	saveSnapshot(t, j, 10, "ten")
	saveSnapshot(t, j, 20, "twenty")
	saveSnapshot(t, j, 95, large)
	archive(t, j, 10)
	wantSnapshot(t, j, 0, 95, large)
	wantSnapshot(t, j, 94, 20, "twenty")
	wantSnapshot(t, j, 19, 0, "")
	list, err := j.Snapshots(t.Context())
	check(t, err)
	equal(t, "time", list[0].Time, timeAt(95))
}

func TestBadSnapshotsAreReportedAndSkipped(t *testing.T) {
	for words, spoil := range map[string]func(*testing.T, *Journal){
		"checksum is wrong": func(t *testing.T, j *Journal) {
			saveSnapshot(t, j, 20, "twenty")
			list, err := j.Snapshots(t.Context())
			check(t, err)
			check(t, j.purge(t.Context(), snapshotBucket.stream(), jetstream.WithPurgeSubject(snapshotBucket.parts(list[0].object.NUID))))
		},
		"of another release": func(t *testing.T, j *Journal) { saveSnapshot(t, j, 20, "unreadable") },
		"this log does not hold": func(t *testing.T, j *Journal) {
			for _, seq := range []uint64{20, 99} {
				_, err := j.putObject(t.Context(), snapshotBucket, "other", Snapshot{At: Checkpoint{seq, Digest{1}}}, compress([]byte("other")))
				check(t, err)
			}
		},
	} {
		t.Run(words, func(t *testing.T) {
			j := fresh(t)
			var log warnings
			j.log = log.logger()
			grow(t, j, 30)
			saveSnapshot(t, j, 10, "ten")
			spoil(t, j)
			wantSnapshot(t, j, 0, 10, "ten")
			log.want(t, words)
		})
	}
}
