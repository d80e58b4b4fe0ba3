package journal

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestSubmissionsOfAnySizeComeBack(t *testing.T) {
	j := fresh(t)
	stored := map[string][]byte{"empty": {}, "small": noise(1, 200), "two": noise(2, 600<<10), "large": noise(3, 7<<20)}
	for range 2 {
		for name, data := range stored {
			check(t, j.PutSubmission(t.Context(), name, data))
		}
	}
	for name, want := range stored {
		list, err := j.Submissions(t.Context())
		check(t, err)
		equal(t, "listed", len(list), len(stored))
		equal(t, "has a time", list[0].Time.IsZero(), false)
		got, err := j.Submission(t.Context(), name)
		check(t, err)
		equal(t, name, string(got), string(want))
		check(t, j.DeleteSubmission(t.Context(), name))
		delete(stored, name)
		_, err = j.Submission(t.Context(), name)
		wantError(t, err, ErrNoSubmission)
	}
}

func TestSmallSubmissionIsOneMessage(t *testing.T) {
	j := fresh(t)
	check(t, j.PutSubmission(t.Context(), "first", nil))
	j.space.measured = j.space.measured.Add(patience) // keeps the account's figures fresh
	before := j.nc.Stats().OutMsgs
	check(t, j.PutSubmission(t.Context(), "small", noise(1, 4000)))
	equal(t, "messages sent", j.nc.Stats().OutMsgs-before, 1)
}

func TestPartOfASubmissionIsNeverReturned(t *testing.T) {
	j := fresh(t)
	check(t, j.PutSubmission(t.Context(), "cut", noise(1, 2<<20)))
	check(t, j.purge(t.Context(), submissionStream, jetstream.WithPurgeSubject(submissionPrefix+"cut.2")))
	_, err := j.Submission(t.Context(), "cut")
	wantError(t, err, errCorrupt)
}

func TestSubmissionNamesStayOneToken(t *testing.T) {
	j := fresh(t)
	for _, name := range []string{"", "*", ">", "a.b", "a b", "a\r\n"} {
		if j.PutSubmission(t.Context(), name, nil) == nil || j.DeleteSubmission(t.Context(), name) == nil {
			t.Errorf("%q was taken for a name", name)
		}
	}
}
