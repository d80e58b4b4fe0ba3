package journal

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

func TestFollowRidesOutARestart(t *testing.T) {
	t.Parallel()
	options := &server.Options{}
	s := startServer(t, options)
	options.Port = s.Addr().(*net.TCPAddr).Port
	j := create(t, connect(t, s.ClientURL()), Options{})
	grow(t, j, 10)
	var seen uint64
	for e, err := range until(j.Follow(t.Context(), 5), 40) {
		check(t, err)
		equal(t, "sequence", e.Head().Seq, 5+seen)
		switch seen++; e.Head().Seq {
		case 10:
			grow(t, j, 20)
		case 20:
			stopServer(s)
			startServer(t, options)
			grow(t, j, 40)
		}
	}
	equal(t, "events seen", seen, 36)
}

func TestFollowWaitsForALogAndForItsFirstEvent(t *testing.T) {
	t.Parallel()
	nc := connect(t, startServer(t, &server.Options{}).ClientURL())
	reader, err := Attach(nc, Options{})
	check(t, err)
	_, err = readSample(t, reader.Read(t.Context(), 1, 0), 1)
	wantError(t, err, ErrNoLog)
	first := make(chan events.Event)
	go func() {
		for e, err := range until(reader.Follow(t.Context(), 15), 15) {
			if err != nil {
				t.Error(err)
			}
			first <- e
		}
	}()
	grow(t, create(t, nc, Options{}), 20)
	equal(t, "first event", (<-first).Head().Seq, 15)
}

func TestFollowEndsWithItsContextOrConnection(t *testing.T) {
	j := fresh(t)
	grow(t, j, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		ctx  context.Context
		end  func()
		want error
	}{{ctx, cancel, context.Canceled}, {t.Context(), j.nc.Close, ErrUnavailable}} {
		var last error
		for _, last = range j.Follow(c.ctx, 1) {
			c.end()
		}
		wantError(t, last, c.want)
	}
}

func TestJobAndTimeLookUpsCrossTheSeam(t *testing.T) {
	j := fresh(t)
	for _, last := range []uint64{50, 101, 150} {
		grow(t, j, last)
		archive(t, j, 21)
	}
	equal(t, "first hot event", extent(t, j).FirstHot, 130)
	for job := events.JobID(1); job <= 52; job++ {
		list, err := j.Job(t.Context(), job)
		check(t, err)
		for _, e := range sample(1, 150) {
			if events.JobOf(e) == job {
				equal(t, "event of the job", list[0].Head().Seq, e.Head().Seq)
				list = list[1:]
			}
		}
		equal(t, "other events", len(list), 0)
	}
	for at := timeAt(0) - 5e8; at <= timeAt(152); at += 5e8 {
		var want uint64
		for want < 150 && timeAt(want+1) <= at {
			want++
		}
		got, err := j.SeqAt(t.Context(), at)
		check(t, err)
		equal(t, "sequence at "+at.String(), got, want)
	}
}

// forge writes a log as someone with the store in their hands could.
func forge(t *testing.T, j *Journal, edit func([]*nats.Msg) []*nats.Msg) {
	t.Helper()
	run := new(Writer).encode(sample(1, 20), chainFrom(Checkpoint{}))
	check(t, run.err)
	check(t, j.store(t.Context(), edit(run.msgs)...))
}

func rehash(msgs []*nats.Msg) []*nats.Msg {
	digests := chainFrom(Checkpoint{})
	for _, m := range msgs {
		digests.add(m.Data)
		m.Header.Set(DigestHeader, digests.Digest.String())
	}
	return msgs
}

func TestVerifyNamesTheFirstWrongEvent(t *testing.T) {
	rename := func(m []*nats.Msg) []*nats.Msg {
		m[6].Data = []byte(strings.Replace(string(m[6].Data), "sample", "simple", 1))
		return m
	}
	honest := chainFrom(Checkpoint{})
	check(t, new(Writer).encode(sample(1, 15), honest).err)
	for name, c := range map[string]struct {
		edit  func([]*nats.Msg) []*nats.Msg
		seq   uint64
		words string
	}{
		"changed":   {rename, 7, "running hash"},
		"reordered": {func(m []*nats.Msg) []*nats.Msg { m[3], m[4] = m[4], m[3]; return m }, 4, "out of order"},
		"taken out": {func(m []*nats.Msg) []*nats.Msg { return append(m[:8], m[9:]...) }, 9, "running hash"},
		"foreign":   {func(m []*nats.Msg) []*nats.Msg { m[10].Header.Del(DigestHeader); return m }, 11, "no dispatcher wrote it"},
		"misfiled":  {func(m []*nats.Msg) []*nats.Msg { m[1].Subject = commitPrefix + "job.99.added"; return m }, 2, "subject"},
		"garbage":   {func(m []*nats.Msg) []*nats.Msg { m[2].Data = []byte("?"); return rehash(m) }, 3, "not a Muster event"},
		"rewritten": {func(m []*nats.Msg) []*nats.Msg { return rehash(rename(m)) }, 15, "rewritten"},
		"cut":       {func(m []*nats.Msg) []*nats.Msg { return m[:12] }, 13, "cut off"},
	} {
		t.Run(name, func(t *testing.T) {
			j := fresh(t)
			forge(t, j, c.edit)
			_, err := j.Verify(t.Context(), nil, honest.Checkpoint)
			wantDamage(t, err, c.seq, c.words)
		})
	}
}

func TestKeptDigestHoldsForALongerLog(t *testing.T) {
	j := fresh(t)
	grow(t, j, 30)
	kept, err := j.Verify(t.Context(), nil)
	check(t, err)
	head := grow(t, j, 100)
	archive(t, j, 10)
	visited := 0
	got, err := j.Verify(t.Context(), func(events.Event) error { visited++; return nil }, kept)
	check(t, err)
	equal(t, "head", got, head)
	equal(t, "events visited", visited, 100)
}

func TestNewerFormatIsRefusedBySequence(t *testing.T) {
	j := fresh(t)
	list := sample(1, 9)
	list[5].Head().Version = events.Format + 1
	check(t, writer(t, j).Append(t.Context(), list))
	last, err := readSample(t, j.Read(t.Context(), 1, 0), 1)
	wantError(t, err, events.ErrNewerFormat)
	equal(t, "last event", last, 5)
	equal(t, "names the sequence", strings.Contains(err.Error(), "sequence 6"), true)
}

func TestLostStreamIsNotTakenForANewLog(t *testing.T) {
	j := fresh(t)
	grow(t, j, 10)
	check(t, j.js.DeleteStream(t.Context(), events.Stream))
	_, err := j.Verify(t.Context(), nil)
	wantDamage(t, err, 1, "had reached 10")
	_, err = create(t, j.nc, Options{}).Writer(t.Context(), 0)
	wantDamage(t, err, 1, "had reached 10")
}

func TestAbsenceOnAClusterIsConfirmedBeforeItIsCalledDamage(t *testing.T) {
	j := fresh(t)
	j.clustered = true
	run := new(Writer).encode(sample(1, 20), chainFrom(Checkpoint{}))
	check(t, run.err)
	// The server is behind the tail mark, as a replaced leader is, for its first answers.
	check(t, j.store(t.Context(), metaTable.put(tailKey, "20:"+run.msgs[19].Header.Get(DigestHeader))))
	asked, err := j.nc.SubscribeSync("$JS.API.STREAM.INFO." + events.Stream)
	check(t, err)
	go func() {
		for range 3 {
			_, _ = asked.NextMsgWithContext(t.Context())
		}
		if err := j.store(t.Context(), run.msgs...); err != nil {
			t.Error(err)
		}
	}()
	wantSample(t, j.Read(t.Context(), 1, 0), 1, 20)
}
