package journal

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

func TestCommitsOfAnySizeReadBack(t *testing.T) {
	j := fresh(t)
	w := writer(t, j)
	for _, n := range []uint64{0, 1, 7, 8, 1000, 4096, 4097} {
		check(t, w.Append(t.Context(), sample(w.Head().Seq+1, w.Head().Seq+n)))
	}
	equal(t, "head", w.Head().Seq, 9209)
	wantSample(t, j.Read(t.Context(), 0, 0), 1, 9209)
	wantSample(t, j.Read(t.Context(), 990, 2020), 990, 2020)
	wantSample(t, j.Read(t.Context(), 9209, 9999), 9209, 9209)
	wantSample(t, j.Read(t.Context(), 10_000, 0), 10_000, 9999)
	head, err := j.Verify(t.Context(), nil)
	check(t, err)
	equal(t, "verified head", head, w.Head())
	check(t, w.Strain())
}

func TestSubscribersSeeOnlyCommittedEvents(t *testing.T) {
	j := fresh(t)
	sub, err := j.nc.SubscribeSync("muster.events.>")
	check(t, err)
	leader, deposed := writer(t, j), writer(t, j)
	check(t, leader.Append(t.Context(), sample(1, 1)))
	wantError(t, deposed.Append(t.Context(), sample(1, 20)), ErrFenced)
	check(t, leader.Append(t.Context(), sample(2, 20)))
	for _, e := range sample(1, 20) {
		m, err := sub.NextMsg(time.Minute)
		check(t, err)
		equal(t, "subject", m.Subject, events.Subject(e))
		equal(t, "summary", m.Header.Get(events.SummaryHeader), events.Summary(e))
		equal(t, "sequence", m.Header.Get("Nats-Sequence"), fmt.Sprint(e.Head().Seq))
	}
}

func TestFencedWriterStaysOut(t *testing.T) {
	j := fresh(t)
	deposed := writer(t, j)
	grow(t, j, 3)
	wantError(t, deposed.Append(t.Context(), sample(1, 3)), ErrFenced)
	wantError(t, deposed.Append(t.Context(), sample(4, 4)), ErrFenced)
	_, err := j.Writer(t.Context(), 2)
	wantError(t, err, ErrFenced)
	equal(t, "last event", extent(t, j).Last, 3)
}

func TestRivalWritersNeverLoseAnAcknowledgedCommit(t *testing.T) {
	j := fresh(t)
	var acknowledged sync.Map
	var rivals sync.WaitGroup
	for rival := range 3 {
		rivals.Go(func() {
			for won := 0; won < 10; {
				extent, err := j.Extent(t.Context())
				var w *Writer
				if err == nil {
					w, err = j.Writer(t.Context(), extent.Last)
				}
				if err == nil {
					list := sample(extent.Last+1, extent.Last+uint64(1+won*2))
					for _, e := range list {
						e.(*events.JobAdded).By = fmt.Sprint(rival)
					}
					if err = errors.Join(w.Append(t.Context(), list), w.Close()); err == nil {
						acknowledged.Store(w.Head(), true)
						won++
					}
				}
				if err != nil && !errors.Is(err, ErrFenced) {
					t.Error(err)
					return
				}
			}
		})
	}
	rivals.Wait()
	var kept []Checkpoint
	for c := range acknowledged.Range {
		kept = append(kept, c.(Checkpoint))
	}
	equal(t, "acknowledged commits", len(kept), 30)
	_, err := j.Verify(t.Context(), nil, kept...)
	check(t, err)
}

// lossyConn sends one message astray, by spoiling its subject.
type lossyConn struct {
	net.Conn
	loseAck, loseCommit atomic.Bool
	lost                func()
}

func (c *lossyConn) Dial(network, address string) (_ net.Conn, err error) {
	c.Conn, err = net.Dial(network, address)
	return c, err
}

func (c *lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if ack := bytes.Index(p[:n], []byte(`{"stream":"MUSTER","seq"`)); ack >= 0 && c.loseAck.CompareAndSwap(true, false) {
		line := p[bytes.LastIndex(p[:ack], []byte("MSG "))+4:]
		line[bytes.IndexByte(line, ' ')-1] = '!'
		c.lost()
	}
	return n, err
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(commitPrefix)) && c.loseCommit.CompareAndSwap(true, false) {
		p = bytes.Replace(p, []byte(commitPrefix), []byte("muster.astray."), 1)
		c.lost()
	}
	return c.Conn.Write(p)
}

func TestCommitInDoubtIsSettledByReadingBack(t *testing.T) {
	for _, size := range []uint64{1, 20} {
		for _, c := range []struct {
			name         string
			stored, race bool
		}{{"lost ack", true, false}, {"lost ack, then a rival", true, true}, {"lost commit", false, false}, {"lost commit, then a rival", false, true}} {
			t.Run(fmt.Sprint(c.name, " of ", size), func(t *testing.T) {
				direct := fresh(t)
				link := &lossyConn{lost: func() {
					if !c.race {
						return
					}
					extent, err := direct.Extent(t.Context())
					list := sample(extent.Last+1, extent.Last+30)
					list[0].(*events.JobAdded).By = "rival"
					if w, werr := direct.Writer(t.Context(), extent.Last); werr == nil {
						err = errors.Join(w.Append(t.Context(), list), w.Close())
					}
					if err != nil {
						t.Error(err)
					}
				}}
				j := create(t, connect(t, direct.nc.ConnectedUrl(), nats.SetCustomDialer(link)), Options{})
				j.tryTimeout = 300 * time.Millisecond
				w := writer(t, j)
				link.loseAck.Store(c.stored)
				link.loseCommit.Store(!c.stored)

				err := w.Append(t.Context(), sample(1, size))
				if w.Strain() == nil || w.Strain() != nil {
					t.Error("the trouble was not reported once")
				}
				if c.race && !c.stored {
					wantError(t, err, ErrFenced)
					equal(t, "last event", extent(t, direct).Last, 30)
					return
				}
				check(t, err)
				equal(t, "head", w.Head().Seq, size)
				_, err = direct.Verify(t.Context(), nil, w.Head())
				check(t, err)
				if !c.race {
					equal(t, "last event", extent(t, direct).Last, size)
				}
			})
		}
	}
}

func TestLargeEventsAreBatchedByBytes(t *testing.T) {
	j := fresh(t)
	list := sample(1, 41)
	for _, e := range list[:40] {
		e.(*events.JobAdded).By = strings.Repeat("x", 450<<10)
	}
	list[40].(*events.JobAdded).By = strings.Repeat("x", 1<<20)
	w := writer(t, j)
	check(t, w.Append(t.Context(), list[:40]))
	wantError(t, w.Append(t.Context(), list[40:]), ErrTooLarge)
	wantSample(t, j.Read(t.Context(), 1, 0), 1, 40)
}

func TestMisnumberedEventsAreRefused(t *testing.T) {
	j := fresh(t)
	if err := writer(t, j).Append(t.Context(), sample(2, 2)); err == nil {
		t.Fatal("event 2 was appended to an empty log")
	}
	equal(t, "last event", extent(t, j).Last, 0)
}

func TestFullServerRefusesWithNoSpace(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{JetStreamMaxStore: 4 << 20})
	var log warnings
	j := create(t, connect(t, s.ClientURL()), Options{Output: events.DefaultConfig().Output, Log: log.logger()})
	log.want(t, "less output is kept")
	list := sample(1, 7)
	for _, e := range list {
		e.(*events.JobAdded).By = strings.Repeat("x", 700<<10)
	}
	w := writer(t, j)
	wantError(t, w.Append(t.Context(), list), ErrNoSpace)
	wantSample(t, j.Read(t.Context(), 1, 0), 1, w.Head().Seq)
}

func TestDigestIsPinned(t *testing.T) {
	// From: { head -c 39 /dev/zero; printf '\001abc'; } | sha256sum
	const want = "1:328976acf07e9b1c4a8967f2d63902c9a724235b6363ac83087246ad84cd222a"
	digests := chainFrom(Checkpoint{})
	digests.add([]byte("abc"))
	equal(t, "checkpoint", digests.String(), want)
	var parsed Checkpoint
	check(t, parsed.UnmarshalText([]byte(want)))
	equal(t, "parsed", parsed, digests.Checkpoint)
	for _, bad := range []string{"", "1", "1:abc", "x" + want, want + "00", want[:65] + "g"} {
		if parsed.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was taken for a checkpoint", bad)
		}
	}
}
