package projector

import (
	"cmp"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/muster/muster/events"
)

// snapshotReader rebuilds a state from a snapshot. Its first error sticks.
type snapshotReader struct {
	dec *msgpack.Decoder
	err error
	sum summary
	s   *State
}

func (in *snapshotReader) int() int64 {
	n, err := in.dec.DecodeInt64()
	in.err = cmp.Or(in.err, err)
	return n
}

func (in *snapshotReader) string() string {
	text, err := in.dec.DecodeString()
	in.err = cmp.Or(in.err, err)
	return text
}

func (in *snapshotReader) restore() {
	s, sum := in.s, &in.sum
	sum.Log.Keys = s.log.Keys
	s.log, s.cloud, s.outcomes, s.queue.common = sum.Log, sum.Cloud, sum.Outcomes, sum.Common
	for _, keyed := range sum.Keys {
		s.log.Keys[keyed.Key] = keyed.Jobs
	}
	for i, id := range sum.Retried[0] {
		s.retried.Load(id, sum.Retried[1][i])
	}
	for _, b := range sum.Barriers {
		s.watch(b)
	}
	for _, stored := range sum.Submissions {
		u := &Submission{facts: stored.Facts}
		for _, pair := range stored.Sharing {
			u.share(events.JobID(pair[0]), sum.Barriers[pair[1]])
		}
		s.remember(u)
	}
	if in.readJobs(); in.err != nil {
		return
	}
	for _, stored := range sum.Instances {
		i := s.admit(stored.Facts)
		for _, facts := range stored.Attempts {
			s.occupy(i, s.jobs.get(facts.Job), facts)
		}
	}
	// A job's rank and lane depend on its attempt, and its clock on its lane's reason.
	for _, stored := range sum.Lanes {
		l := s.laneOf(s.jobs.get(stored.First))
		l.own, l.from, l.clock = stored.Own, stored.From, &laneClock{since: s.log.Time}
		s.queue.explained[l] = struct{}{}
	}
	for j := range s.allJobs() {
		s.attach(j, j.waits)
	}
	for _, id := range sum.Ended {
		j := s.jobs.get(id)
		s.ended = append(s.ended, j)
		s.declassify(j)
	}
	// The stored counts include forgotten jobs.
	s.counts = sum.Counts
	for _, stored := range sum.Submissions {
		s.submissions[stored.Facts.Event.Submission].facts.Counts = stored.Facts.Counts
	}
	for _, stored := range sum.Tags {
		if s.tags[stored.Tag] == nil {
			s.tags[stored.Tag] = new(tagCount)
		}
		s.tags[stored.Tag].Counts = stored.Counts
	}
}

// readJobs enters the jobs in the table, each with its total waits, and in no index yet.
func (in *snapshotReader) readJobs() {
	s, last := in.s, &Job{waits: new(waits)}
	for n := 0; n < in.sum.Jobs && in.err == nil; n++ {
		own := in.int()
		j := &Job{terms: last.terms, waits: last.waits, name: last.name, command: last.command}
		j.id, j.submitted = last.id+events.JobID(in.int()), last.submitted+events.Time(in.int())
		j.priority, j.place, j.doom = int32(in.int()), place(in.int()), doom(in.int())
		if own&ownTerms != 0 {
			j.terms = &terms{submission: s.submissions[s.SubmissionOf(j.id)]}
			in.err = cmp.Or(in.err, in.dec.Decode(j.terms))
		}
		if own&ownClass != 0 {
			var facts classFacts
			in.err = cmp.Or(in.err, in.dec.Decode(&facts))
			s.classify(j, facts)
		} else {
			j.class = last.class
			j.class.live++
		}
		if own&ownWaits != 0 {
			j.waits = new(waits)
			for i := range j.waits {
				j.waits[i] = events.Duration(in.int())
			}
		}
		in.readOwn(j, own)
		if in.err == nil {
			s.enter(j)
		}
		last = j
	}
}

func (in *snapshotReader) readOwn(j *Job, own int64) {
	if own&ownName != 0 {
		j.name = in.string()
	}
	if own&ownCommand != 0 {
		j.command = in.string()
	}
	if own&ownElement != 0 {
		indexed, err := in.dec.DecodeBool()
		in.err = cmp.Or(in.err, err)
		j.indexed, j.index, j.item = indexed, in.int(), in.string()
	}
	if own&ownRecord != 0 {
		in.err = cmp.Or(in.err, in.dec.Decode(j.note()))
		gates, err := in.dec.DecodeArrayLen()
		for in.err = cmp.Or(in.err, err); gates > 0 && in.err == nil; gates-- {
			j.waitAt(in.sum.Barriers[in.int()])
		}
	}
}
