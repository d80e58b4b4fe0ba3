package journal

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

func chunk(job events.JobID, attempt int, stderr bool, offset int, data string) wire.Chunk {
	return wire.Chunk{Ref: wire.Ref{Ticket: wire.Ticket(job), Job: job, Attempt: attempt}, Stderr: stderr, Offset: int64(offset), Data: []byte(data)}
}

func wantOutput(t *testing.T, j *Journal, job events.JobID, attempt int, wantStdout, wantStderr string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	check(t, j.Output(job, attempt, &stdout, &stderr).Copy(t.Context()))
	equal(t, "stdout", stdout.String(), wantStdout)
	equal(t, "stderr", stderr.String(), wantStderr)
}

func TestOutputComesBackOnceWhateverIsRepeated(t *testing.T) {
	j := fresh(t)
	random := rand.New(rand.NewPCG(1, 2))
	printed := map[bool]string{false: string(noise(1, 30_000)), true: string(noise(2, 9_000))}
	sent := map[bool]int{}
	for sent[false] < len(printed[false]) || sent[true] < len(printed[true]) {
		chunks := []wire.Chunk{chunk(7, 1, false, 0, "first attempt"), chunk(70, 2, false, 0, "another job")}
		for range random.IntN(15) {
			stderr := random.IntN(3) == 0
			from := max(0, sent[stderr]-random.IntN(300))
			to := min(len(printed[stderr]), from+random.IntN(900))
			chunks, sent[stderr] = append(chunks, chunk(7, 2, stderr, from, printed[stderr][from:to])), max(sent[stderr], to)
		}
		check(t, j.StoreOutput(t.Context(), chunks))
	}
	wantOutput(t, j, 7, 2, printed[false], printed[true])
	wantOutput(t, j, 7, 1, "first attempt", "")
	wantOutput(t, j, 8, 1, "", "")
}

func TestChunkLargerThanAMessageIsStored(t *testing.T) {
	j := fresh(t)
	printed := string(noise(1, 6<<20))
	check(t, j.StoreOutput(t.Context(), []wire.Chunk{chunk(1, 1, false, 0, printed)}))
	wantOutput(t, j, 1, 1, printed, "")
}

func TestFollowingOutput(t *testing.T) {
	j := fresh(t)
	seen, stdout := io.Pipe()
	ended, output := make(chan struct{}), j.Output(1, 1, stdout, io.Discard)
	go func() {
		stdout.CloseWithError(errors.Join(output.Follow(t.Context(), ended), output.Finish(t.Context(), 6, 0)))
	}()
	check(t, j.StoreOutput(t.Context(), []wire.Chunk{chunk(1, 1, false, 0, "one")}))
	first := make([]byte, 3)
	_, err := io.ReadFull(seen, first)
	check(t, err)
	check(t, j.StoreOutput(t.Context(), []wire.Chunk{chunk(1, 1, false, 0, "onetwo")}))
	close(ended)
	rest, err := io.ReadAll(seen)
	check(t, err)
	equal(t, "output", string(first)+"|"+string(rest), "one|two")
}

func TestOutputPastTheTotalHasExpired(t *testing.T) {
	j := fresh(t)
	check(t, j.LimitOutput(t.Context(), events.OutputLimits{Total: 1 << 20}))
	printed := string(noise(1, 2<<20))
	chunks := []wire.Chunk{chunk(1, 1, true, 0, "oldest")}
	for at := 0; at < len(printed); at += 128 << 10 {
		chunks = append(chunks, chunk(2, 1, false, at, printed[at:][:128<<10]))
	}
	check(t, j.StoreOutput(t.Context(), chunks))
	wantError(t, j.Output(1, 1, io.Discard, io.Discard).Finish(t.Context(), 0, 6), ErrOutputExpired)
	var rest bytes.Buffer
	wantError(t, j.Output(2, 1, &rest, io.Discard).Copy(t.Context()), ErrOutputExpired)
	equal(t, "what is left", rest.String(), printed[len(printed)-7*128<<10:])
}

func TestOutputPastItsAgeHasExpired(t *testing.T) {
	j := fresh(t)
	check(t, j.StoreOutput(t.Context(), []wire.Chunk{chunk(1, 1, false, 0, "old")}))
	finish := func() error { return j.Output(1, 1, io.Discard, io.Discard).Finish(t.Context(), 3, 0) }
	check(t, finish())
	check(t, j.LimitOutput(t.Context(), events.OutputLimits{MaxAge: events.Second}))
	eventually(t, "the output expires", func() bool { return errors.Is(finish(), ErrOutputExpired) })
}
