package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/projector"
)

const (
	commandShown = 4000
	stepsShown   = 200
	outputShown  = 64 << 10
	outputsKept  = 8
)

type jobView struct {
	events.Why
	Timeline []step `json:"timeline"`
}

type step struct {
	Seq     uint64      `json:"seq"`
	At      int64       `json:"at"`
	Type    events.Type `json:"type"`
	Summary string      `json:"summary"`
}

func (d *Dashboard) job(r *http.Request) (*jobView, error) {
	n, badID := number("job", r.PathValue("id"))
	at, badMoment := moment(r)
	if err := cmp.Or(badID, badMoment); err != nil {
		return nil, err
	}
	id, v := events.JobID(n), new(jobView)
	var whyErr error
	if err := d.stateAt(r, at, func(state *projector.State) { v.Why, whyErr = state.Why(id, cmp.Or(at, d.present())) }); err != nil {
		return nil, err
	}
	if whyErr != nil && !errors.Is(whyErr, projector.ErrForgotten) {
		return nil, whyErr
	}
	history, err := d.options.Journal.Job(r.Context(), id)
	if err == nil && whyErr != nil {
		v.Why, err = projector.Recall(history)
	}
	if len(v.Args) > 0 {
		v.Command, v.Args = events.Printable(v.Args.String(), commandShown), nil
	}
	history = slices.DeleteFunc(history, func(e events.Event) bool { return e.Head().Seq > v.Seq })
	for _, e := range history[max(0, len(history)-stepsShown):] {
		v.Timeline = append(v.Timeline, step{e.Head().Seq, millis(e.Head().Time), e.Kind(), events.Summary(e)})
	}
	return v, err
}

// outputs keeps its place in the output of the attempts last looked at, so that watching one reads only what is new.
type outputs struct {
	sync.Mutex
	recent []*watched
}

type watched struct {
	job            events.JobID
	attempt        int
	copier         *journal.Output
	stdout, stderr tail
	expired        bool
}

// tail keeps the end of what is written to it.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > outputShown {
		t.data, t.cut = slices.Clone(t.data[len(t.data)-outputShown:]), true
	}
	return len(p), nil
}

type outputView struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Cut says that only the end is shown, and Expired that some is no longer kept.
	Cut     bool `json:"cut"`
	Expired bool `json:"expired"`
}

func (d *Dashboard) output(r *http.Request) (*outputView, error) {
	job, badID := number("job", r.PathValue("id"))
	attempt, badAttempt := number("attempt", r.PathValue("attempt"))
	if err := cmp.Or(badID, badAttempt); err != nil {
		return nil, err
	}
	d.outputs.Lock()
	defer d.outputs.Unlock()
	w := d.outputs.watch(d.options.Journal, events.JobID(job), int(attempt))
	if err := w.copier.Copy(r.Context()); errors.Is(err, journal.ErrOutputExpired) {
		w.expired = true
	} else if err != nil {
		return nil, err
	}
	return &outputView{
		Stdout: strings.ToValidUTF8(string(w.stdout.data), "�"), Stderr: strings.ToValidUTF8(string(w.stderr.data), "�"),
		Cut: w.stdout.cut || w.stderr.cut, Expired: w.expired,
	}, nil
}

func (o *outputs) watch(j *journal.Journal, job events.JobID, attempt int) *watched {
	if i := slices.IndexFunc(o.recent, func(w *watched) bool { return w.job == job && w.attempt == attempt }); i >= 0 {
		return o.recent[i]
	}
	w := &watched{job: job, attempt: attempt}
	w.copier = j.Output(job, attempt, &w.stdout, &w.stderr)
	o.recent = append(o.recent[max(0, len(o.recent)+1-outputsKept):], w)
	return w
}
