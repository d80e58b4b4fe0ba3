package dispatcher

import (
	"encoding/json"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/semaphore"
)

const (
	// leastWeight is what a request counts for in a budget however small it is.
	leastWeight = 16 << 10
	// readsPerConnection is how many of one connection's queries may be waiting for the state.
	readsPerConnection = 32
)

// budget bounds the bytes, and so the number, of the requests of one kind that are being served.
type budget struct{ *semaphore.Weighted }

func newBudget(bytes int64) budget { return budget{semaphore.NewWeighted(bytes)} }

// admit returns the weight to release.
func (b budget) admit(size int) (int64, error) {
	weight := int64(max(size, leastWeight))
	if !b.TryAcquire(weight) {
		return 0, errBusy
	}
	return weight, nil
}

func (b budget) release(weight int64) { b.Release(weight) }

// connection is a client's, as the server names it on each request. It is
// zero on a cluster that does not, and for a request that needs no share.
type connection struct {
	Server string `json:"server"`
	ID     uint64 `json:"id"`
}

func connectionOf(header micro.Headers) (c connection) {
	_ = json.Unmarshal([]byte(header.Get(server.ClientInfoHdr)), &c) // Without the header it stays zero.
	return c
}

// shares keeps a connection that floods the dispatcher with queries from taking the whole budget.
type shares struct {
	mu    sync.Mutex
	taken map[connection]int
}

func (s *shares) take(c connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c != (connection{}) && s.taken[c] >= readsPerConnection {
		return errBusy
	}
	if s.taken == nil {
		s.taken = map[connection]int{}
	}
	s.taken[c]++
	return nil
}

func (s *shares) release(c connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[c]--; s.taken[c] == 0 {
		delete(s.taken, c)
	}
}
