package dashboard

import (
	"cmp"
	"net/http"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

const (
	jobsShown      = 100
	instancesShown = 100
)

// view is the queue and the fleet at one moment.
type view struct {
	events.Status
	// At is the time of the last event, and Now that of the server if the log may still grow; both in milliseconds.
	At      int64                 `json:"at"`
	Now     int64                 `json:"now,omitempty"`
	Waiting map[events.Reason]int `json:"waiting"`
	// Instances has the first of Fleet instances.
	Instances []instanceRow `json:"instances"`
	Fleet     int           `json:"fleet"`
}

type instanceRow struct {
	events.InstanceStatus
	// Jobs replaces the list, which can be long, by its length.
	Jobs int `json:"jobs"`
}

func viewOf(state *projector.State, q events.StatusQuery) (*view, error) {
	q.Limit = jobsShown
	status, err := state.Status(q)
	fleet := state.Fleet().Instances
	v := &view{Status: status, At: millis(state.Time()), Waiting: state.Waiting(), Instances: []instanceRow{}, Fleet: len(fleet)}
	for _, i := range fleet[:min(len(fleet), instancesShown)] {
		row := instanceRow{InstanceStatus: i, Jobs: len(i.Jobs)}
		row.InstanceStatus.Jobs = nil
		v.Instances = append(v.Instances, row)
	}
	return v, err
}

// moment reads the request's "at", in milliseconds, as the last instant of that millisecond; 0 is now.
func moment(r *http.Request) (events.Time, error) {
	ms, err := number("at", r.FormValue("at"))
	if ms == 0 {
		return 0, err
	}
	return events.Time((ms+1)*int64(events.Millisecond) - 1), nil
}

// stateAt shows read the state at a moment, or for 0 the present one.
func (d *Dashboard) stateAt(r *http.Request, at events.Time, read func(*projector.State)) error {
	if live := d.options.Live; at == 0 && live != nil && live(read) == nil {
		return nil
	}
	h, err := d.past()
	switch {
	case err != nil:
		return err
	case at == 0:
		return h.head(read)
	}
	return h.rewind(r.Context(), at, read)
}

// present is the time now, or 0 for a log that has ended.
func (d *Dashboard) present() events.Time {
	if d.options.Journal.Live() {
		return events.TimeOf(time.Now())
	}
	return 0
}

func (d *Dashboard) view(r *http.Request) (v *view, err error) {
	at, err := moment(r)
	if err != nil {
		return nil, err
	}
	if r.FormValue("near") != "" {
		return d.viewNear(at)
	}
	q := events.StatusQuery{Selector: events.Selector{Tag: r.FormValue("tag")}}
	if state := r.FormValue("state"); state != "" {
		q.States = []events.State{events.State(state)}
	}
	var viewErr error
	err = d.stateAt(r, at, func(state *projector.State) {
		v, viewErr = viewOf(state, q)
		v.Now = millis(d.present())
	})
	return v, cmp.Or(err, viewErr)
}

func (d *Dashboard) viewNear(at events.Time) (*view, error) {
	h, err := d.past()
	if err != nil {
		return nil, err
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.samples.near(millis(at)), nil
}
