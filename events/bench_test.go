package events

import "testing"

// lifeOfAJob is the events that most of a log consists of.
func lifeOfAJob() []Event {
	job := JobHeader{Job: 123456}
	life := []Event{
		&JobAdded{JobHeader: job, Queue: QueueActive, Submission: 7, Index: new(int64(4242)), By: "owner",
			Command: Shell("gzip -9 part.$MUSTER_INDEX"), Needs: Needs{Resources: Resources{CPUs: CPU, Memory: GiB}}, Priority: DefaultPriority},
		&JobLocked{job},
		&JobAssigned{JobHeader: job, Instance: "i-17", Attempt: 1},
		&JobStarted{JobHeader: job, Instance: "i-17", Attempt: 1},
		&JobEnded{JobHeader: job, State: Succeeded, Cause: CauseExit, Result: Result{Attempt: 1, ExitCode: new(0), Runtime: 1234567}},
	}
	for i, e := range life {
		Stamp(e, uint64(i+1), 1_800_000_000_123_456_789)
	}
	return life
}

func BenchmarkEncode(b *testing.B) {
	for _, e := range lifeOfAJob() {
		b.Run(string(e.Kind()), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Encode(e); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, e := range lifeOfAJob() {
		payload, err := Encode(e)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(string(e.Kind()), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Decode(payload); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkLibrary is the baseline for the two above.
func BenchmarkLibrary(b *testing.B) {
	for _, e := range lifeOfAJob() {
		payload := mustEncode(b, e)
		b.Run("encode/"+string(e.Kind()), func(b *testing.B) {
			for b.Loop() {
				if _, err := Marshal(e); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("decode/"+string(e.Kind()), func(b *testing.B) {
			for b.Loop() {
				if err := Unmarshal(payload, blanks[e.Kind()]()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkSubjectAndSummary(b *testing.B) {
	life := lifeOfAJob()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		Subject(life[i%len(life)])
		Summary(life[i%len(life)])
	}
}
