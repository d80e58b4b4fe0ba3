package bus

import (
	"cmp"
	"log/slog"

	"github.com/nats-io/nats.go"
)

// Private is a server that only this process can reach.
type Private struct{ embedded *embedded }

// OpenPrivate starts a server on the store in dir/jetstream, which it makes if
// need be. It takes no lock: see [LockStore]. The server may repair what it finds
// damaged, so a caller that must leave no mark gives it a copy. log may be nil.
func OpenPrivate(dir string, log *slog.Logger) (*Private, error) {
	e, err := startEmbedded(dir, nil, cmp.Or(log, discard))
	if err != nil {
		return nil, err
	}
	return &Private{e}, nil
}

// Conn returns a connection with the dispatcher's rights.
func (p *Private) Conn() *nats.Conn { return p.embedded.conn }

// Close stops the server, and returns when its files are closed.
func (p *Private) Close() { p.embedded.close() }
