package events

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSubmissionsAreWrittenAndScannedAsTheLibraryWould(t *testing.T) {
	for seed := range uint64(40) {
		var want, read, scanned Submission
		fill(reflect.ValueOf(&want).Elem(), newRandom(seed))
		plain, err := Marshal(&want)
		var written bytes.Buffer
		if err != nil || WriteSubmission(&written, &want) != nil {
			t.Fatalf("seed %d does not encode: %v", seed, err)
		}
		if want = (Submission{}); Unmarshal(plain, &want) != nil {
			t.Fatalf("seed %d does not decode", seed)
		}
		if err := Unmarshal(written.Bytes(), &read); err != nil {
			t.Fatal(err)
		}
		if len(read.Jobs) == 0 {
			read.Jobs = nil
		}
		err = ScanSubmission(plain, func(head *Submission) { scanned = *head }, func(job *JobSpec) error {
			scanned.Jobs = append(scanned.Jobs, *job)
			return nil
		})
		if diff := cmp.Diff(want, read) + cmp.Diff(want, scanned); err != nil || diff != "" {
			t.Fatalf("seed %d: %v\n%s", seed, err, diff)
		}
	}
}
