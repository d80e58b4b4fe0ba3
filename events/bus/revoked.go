package bus

import (
	"time"

	"github.com/nats-io/nats.go"
)

// refusedFor is how long the bus must go on refusing a client's credential that
// once worked. A shorter spell may be a dispatcher that is starting.
const refusedFor = 5 * time.Second

// closeWhenRevoked has a connection give up reconnecting with a credential that has ended.
func closeWhenRevoked() nats.Option {
	var first, last time.Time
	return nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) {
		if !refused(err) {
			return
		}
		if time.Since(last) > refusedFor {
			first = time.Now()
		}
		if last = time.Now(); last.Sub(first) > refusedFor && refused(conn.LastError()) && !conn.IsConnected() {
			conn.Close()
		}
	})
}

// Explain returns err, which a call on a connection from [Connect] failed with.
// If the connection was closed because its credential has ended, it says that instead.
func Explain(conn *nats.Conn, err error) error {
	if err != nil && conn.IsClosed() && refused(conn.LastError()) {
		return denied("the bus no longer accepts this credential: it was revoked or has ended")
	}
	return err
}
