package journal

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/muster/muster/events"
)

func TestArchiveCommitsBeforeItPurges(t *testing.T) {
	j := fresh(t)
	grow(t, j, 500)
	keep, crash := events.History{HotEvents: 100}, errors.New("crash")
	var commits int
	commit := func(result error) func(context.Context, uint64, uint64) error {
		return func(ctx context.Context, first, last uint64) error {
			commits++
			equal(t, "range", [2]uint64{first, last}, [2]uint64{1, 400})
			equal(t, "first hot event", extent(t, j).FirstHot, 1)
			sealed, err := j.archived(ctx, first, last)
			check(t, err)
			equal(t, "sealed events", len(sealed), 400)
			return result
		}
	}
	wantError(t, j.Archive(t.Context(), keep, commit(crash)), crash)
	check(t, j.Archive(t.Context(), keep, commit(nil)))
	equal(t, "first hot event", extent(t, j).FirstHot, 401)
	segments, err := j.segments(t.Context())
	check(t, err)
	equal(t, "segments", len(segments), 1)

	grow(t, j, 501) // as the event that records the archiving does
	check(t, j.Archive(t.Context(), keep, commit(nil)))
	equal(t, "commits", commits, 2)
	for _, first := range []uint64{1, 2, 400, 401, 402} {
		wantSample(t, j.Read(t.Context(), first, 0), first, 501)
	}
	wantSample(t, j.Read(t.Context(), 10, 20), 10, 20)
	wantSample(t, until(j.Follow(t.Context(), 390), 501), 390, 501)
}

// spoil drops the data of the archive's n-th segment.
func spoil(t *testing.T, j *Journal, n int) {
	t.Helper()
	segments, err := j.segments(t.Context())
	check(t, err)
	check(t, j.purge(t.Context(), archiveBucket.stream(), jetstream.WithPurgeSubject(archiveBucket.parts(segments[n].object.NUID))))
	j.index.forgetRecent()
}

func TestDamagedSegmentIsSealedAgainBeforeThePurge(t *testing.T) {
	j := fresh(t)
	grow(t, j, 200)
	check(t, j.seal(t.Context(), 1, 80))
	spoil(t, j, 0)
	archive(t, j, 50)
	equal(t, "first hot event", extent(t, j).FirstHot, 151)
	wantSample(t, j.Read(t.Context(), 1, 0), 1, 200)
	list, err := j.Job(t.Context(), 5)
	check(t, err)
	equal(t, "events of job 5", len(list), 3)
}

func TestDamageInTheArchiveIsNamed(t *testing.T) {
	j := fresh(t)
	for _, last := range []uint64{50, 100, 150} {
		grow(t, j, last)
		archive(t, j, 10)
	}
	spoil(t, j, 1)
	last, err := readSample(t, j.Read(t.Context(), 1, 0), 1)
	wantDamage(t, err, 41, "events 41 to 90")
	equal(t, "last event", last, 40)
	_, err = j.Job(t.Context(), jobAt(60))
	wantDamage(t, err, 41, "checksum")

	segments, err := j.segments(t.Context())
	check(t, err)
	check(t, j.deleteObject(t.Context(), archiveBucket, segments[1].object))
	_, err = j.Verify(t.Context(), nil)
	wantDamage(t, err, 41, "events 41 to 90 are missing")
	_, err = j.Job(t.Context(), jobAt(60))
	wantDamage(t, err, 41, "missing")
}

func TestPurgeByHandIsDamage(t *testing.T) {
	j := fresh(t)
	grow(t, j, 50)
	check(t, j.purge(t.Context(), events.Stream, jetstream.WithPurgeSubject("muster.events.job.5.>")))
	_, err := j.Verify(t.Context(), nil)
	wantDamage(t, err, 12, "events 12 to 14 are missing")
	_, err = j.Writer(t.Context(), 50)
	wantDamage(t, err, 12, "missing")
	err = j.Archive(t.Context(), events.History{HotEvents: 10}, nil)
	wantDamage(t, err, 12, "missing")
}

func TestPurgeOvertakesAReader(t *testing.T) {
	j := fresh(t)
	grow(t, j, 3*pullMessages)
	next := uint64(1)
	check(t, j.records(t.Context(), 1, 3*pullMessages, func(run []record) error {
		for _, rec := range run {
			equal(t, "sequence", rec.Seq, next)
			if next++; next == 100 {
				archive(t, j, 10)
			}
		}
		return nil
	}))
	equal(t, "events read", next-1, 3*pullMessages)
}

func TestArchiveWaitsForDurableConsumersUpToTheLag(t *testing.T) {
	j := fresh(t)
	grow(t, j, 300)
	audit, err := j.js.CreateConsumer(t.Context(), events.Stream, jetstream.ConsumerConfig{Durable: "audit"})
	check(t, err)
	_, err = j.js.CreateConsumer(t.Context(), events.Stream, jetstream.ConsumerConfig{Durable: "idle", FilterSubject: "muster.events.cluster.>"})
	check(t, err)
	_, err = j.js.CreateConsumer(t.Context(), events.Stream, jetstream.ConsumerConfig{})
	check(t, err)
	firstHot := func(lag uint64) uint64 {
		check(t, j.Archive(t.Context(), events.History{HotEvents: 10, ConsumerLag: lag}, func(context.Context, uint64, uint64) error { return nil }))
		return extent(t, j).FirstHot
	}
	equal(t, "before it reads", firstHot(1000), 1)
	for n := range 60 {
		m, err := audit.Next()
		check(t, err)
		if n < 50 {
			check(t, m.DoubleAck(t.Context()))
		}
	}
	equal(t, "after it acknowledges 50", firstHot(1000), 51)
	equal(t, "past the lag", firstHot(100), 191)
}

func TestArchiveIsAStandardObjectStore(t *testing.T) {
	j := fresh(t)
	grow(t, j, 100)
	archive(t, j, 10)
	store, err := j.js.ObjectStore(t.Context(), string(archiveBucket))
	check(t, err)
	list, err := store.List(t.Context())
	check(t, err)
	packed, err := store.GetBytes(t.Context(), list[0].Name)
	check(t, err)
	_, run, err := unpackSegment(packed)
	check(t, err)
	equal(t, "events", len(run), 90)
}

func TestSegmentIndexKeepsEveryJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ids []events.JobID
		for _, id := range rapid.SliceOf(rapid.IntRange(1, 300)).Draw(t, "ids") {
			ids = append(ids, events.JobID(id))
		}
		limit := rapid.IntRange(1, 8).Draw(t, "limit")
		index := coarsen(events.IDs(ids...).Sorted(), limit)
		for _, id := range ids {
			if !index.Contains(id) || len(index) > limit {
				t.Fatalf("index %v lacks job %d or has over %d ranges", index, id, limit)
			}
		}
	})
}

func FuzzSegment(f *testing.F) {
	digests, run := chainFrom(Checkpoint{}), decodedRun{events: sample(1, 3)}
	for _, e := range run.events {
		payload, err := events.Encode(e)
		check(f, err)
		digests.add(payload)
		run.records = append(run.records, record{Checkpoint: digests.Checkpoint, payload: payload})
	}
	builder := newSegmentBuilder(Checkpoint{}, nil)
	check(f, builder.add(run))
	f.Add(builder.body)
	f.Add(builder.body[:len(builder.body)-1])
	f.Fuzz(func(t *testing.T, body []byte) {
		before, run, _ := unpackSegment(compress(body))
		digests := chainFrom(before)
		for _, rec := range run {
			digests.add(rec.payload)
			equal(t, "checkpoint", rec.Checkpoint, digests.Checkpoint)
		}
	})
}
