// Package dashboard serves a read-only page about a log: the queue, the fleet,
// charts and single jobs, now or at any earlier moment. The page is embedded
// and asks for nothing from elsewhere.
package dashboard

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"strconv"
	"sync"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/journal"
	"github.com/muster/muster/projector"
)

//go:embed page
var page embed.FS

// Options says what a dashboard shows, and to whom.
type Options struct {
	Journal *journal.Journal
	// Live, if set, lends the dispatcher's own state, which spares the first view a wait for the log to be read.
	Live func(read func(*projector.State)) error
	// Secret signs the links that [Dashboard.Link] makes.
	Secret []byte
	// Verify, if set, accepts a credential that a request carries as a bearer token.
	Verify func(credential string) error
}

// Dashboard is the page and the routes under /dashboard/ that feed it, which are no API.
type Dashboard struct {
	options Options
	routes  *http.ServeMux
	outputs outputs
	// turn lets two requests at a time work, so that many pages cannot crowd the dispatcher out.
	turn chan struct{}

	mu      sync.Mutex
	history *history
	closed  bool
}

// New returns a dashboard. It reads nothing until it is looked at.
func New(o Options) *Dashboard {
	d := &Dashboard{options: o, routes: http.NewServeMux(), turn: make(chan struct{}, 2)}
	files, _ := fs.Sub(page, "page")
	d.routes.Handle("GET /{$}", http.FileServerFS(files))
	d.routes.Handle("GET /dashboard/{file}", http.StripPrefix("/dashboard", http.FileServerFS(files)))
	d.routes.Handle("GET /dashboard/data/view", answer(d, d.view))
	d.routes.Handle("GET /dashboard/data/series", answer(d, d.series))
	d.routes.Handle("GET /dashboard/data/jobs/{id}", answer(d, d.job))
	d.routes.Handle("GET /dashboard/data/jobs/{id}/output/{attempt}", answer(d, d.output))
	return d
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	if d.admit(w, r) {
		d.routes.ServeHTTP(w, r)
	}
}

// Close stops reading the log.
func (d *Dashboard) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed = true; d.history != nil {
		d.history.stop()
	}
}

// past returns the history, which is read from the start when there is none.
func (d *Dashboard) past() (*history, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, events.Errorf(events.CodeUnavailable, "the dashboard is shutting down")
	}
	if d.history == nil || !d.history.keep() {
		d.history = readHistory(d.options.Journal)
	}
	return d.history, nil
}

func answer[T any](d *Dashboard, work func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case d.turn <- struct{}{}:
		case <-r.Context().Done():
			return
		}
		value, err := work(r)
		<-d.turn
		if err != nil {
			status, notNumber := strconv.Atoi(string(events.CodeOf(err)))
			if notNumber != nil {
				status = http.StatusInternalServerError
			}
			http.Error(w, err.Error(), status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // a page that has gone needs no answer
	})
}

// number reads a part of a request that is absent or a whole number.
func number(what, text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 43)
	if err != nil {
		return 0, events.Errorf(events.CodeInvalid, "%s: %q is not a whole number in range", what, text)
	}
	return int64(n), nil
}
