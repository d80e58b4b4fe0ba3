package dispatcher

import (
	"maps"
	"sync"
	"time"

	"github.com/muster/muster/events"
)

// repeatWindow is how long an answer is kept for a client that did not get it.
const repeatWindow = time.Minute

// requestKey identifies a request. One client cannot use another's IDs.
type requestKey struct{ by, id string }

// repeats gives a request that is sent again the first one's answer, waiting
// for it if need be. It is only a memory: submissions are also known to the log.
type repeats struct {
	mu    sync.Mutex
	known map[repeatKey]*outcome
}

type repeatKey struct {
	requestKey
	verb events.Verb
}

type outcome struct {
	// done is closed once the rest is set.
	done   chan struct{}
	answer any
	err    error
	at     time.Time
}

func (r *repeats) do(verb events.Verb, request requestKey, handle func() (any, error)) (any, error) {
	key := repeatKey{request, verb}
	r.mu.Lock()
	o, repeated := r.known[key]
	if !repeated {
		if r.known == nil {
			r.known = map[repeatKey]*outcome{}
		}
		o = &outcome{done: make(chan struct{})}
		r.known[key] = o
	}
	r.mu.Unlock()
	if repeated {
		<-o.done
		return o.answer, o.err
	}
	o.answer, o.err = handle()
	r.mu.Lock()
	o.at = time.Now()
	// Any other refusal is kept, as it may have taken longer to reach than the client waits.
	if o.err != nil && (refusalOf(o.err).Code == events.CodeUnavailable || events.CodeOf(o.err) == events.CodeUploadMissing) {
		delete(r.known, key)
	}
	r.mu.Unlock()
	close(o.done)
	return o.answer, o.err
}

func (r *repeats) expire(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.known, func(_ repeatKey, o *outcome) bool { return !o.at.IsZero() && now.Sub(o.at) > repeatWindow })
}
