package bus

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	_ "embed"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
)

//go:embed accounts.conf
var accountsConf string

const embeddedAccounts = `
accounts {
  MUSTER: {jetstream: enabled, exports: $MUSTER_EXPORTS}
  CLIENTS: {imports: $CLIENTS_IMPORTS, mappings: $CLIENTS_MAPPINGS}
}`

// EmbeddedBatch is the most messages that an embedded server takes in one atomic batch.
const EmbeddedBatch = 4096

const (
	// unlimitedStore keeps the server's own limit out of reach, since it would
	// tear a batch. Streams have their own limits, which refuse cleanly.
	unlimitedStore = 1 << 60
	// loginTimeout is generous because a whole fleet logs in at once after a restart.
	loginTimeout = 20 * time.Second
)

// listener is how an embedded server takes clients.
type listener struct {
	host string
	// port is 0 for a free one.
	port  int
	tls   *tls.Config
	admit func(user, password string) (permissions, error)
}

// embedded is a NATS server inside this process, and the one connection to it
// that may do anything.
type embedded struct {
	server *server.Server
	conn   *nats.Conn
	listen *listener
	// password is conn's. It lives only in memory.
	password string
}

// startEmbedded keeps streams in dir/jetstream. With a nil listen it opens no port.
func startEmbedded(dir string, listen *listener, log *slog.Logger) (*embedded, error) {
	e := &embedded{listen: listen, password: rand.Text()}
	opts, err := e.options(dir)
	if err != nil {
		return nil, err
	}
	if e.server, err = server.NewServer(opts); err != nil {
		return nil, fmt.Errorf("starting the bus: %w", err)
	}
	logger := &serverLog{log: log, fatal: make(chan error, 1)}
	e.server.SetLoggerV2(logger, false, false, false)
	e.server.Start()
	select {
	case err = <-logger.fatal:
	default:
		e.conn, err = nats.Connect("", nats.InProcessServer(e.server), nats.Name("muster dispatcher"),
			nats.UserInfo(dispatcherAccount, e.password), nats.Timeout(loginTimeout), nats.MaxReconnects(-1),
			nats.ReconnectWait(reconnectStep), nats.ErrorHandler(logErrors(log)))
	}
	if err != nil {
		e.close()
		return nil, fmt.Errorf("starting the bus: %w", err)
	}
	return e, nil
}

func (e *embedded) options(dir string) (*server.Options, error) {
	opts := &server.Options{}
	if err := opts.ProcessConfigString(accountsConf + embeddedAccounts); err != nil {
		return nil, fmt.Errorf("configuring the bus: %w", err)
	}
	opts.ServerName, opts.NoSigs = "muster", true
	opts.JetStream, opts.StoreDir, opts.SyncAlways, opts.JetStreamMaxStore = true, dir, true, unlimitedStore
	opts.DisableJetStreamBanner, opts.JetStreamLimits.MaxBatchSize = true, EmbeddedBatch
	opts.MaxPayload = events.MaxMessageBytes
	opts.CustomClientAuthentication = e
	opts.AuthTimeout, opts.TLSTimeout = loginTimeout.Seconds(), loginTimeout.Seconds()
	if e.listen == nil {
		opts.DontListen = true
		return opts, nil
	}
	opts.Host, opts.Port, opts.TLSConfig = e.listen.host, e.listen.port, e.listen.tls
	if opts.Port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	return opts, nil
}

// Check is the server's question whether a connection may log in.
func (e *embedded) Check(c server.ClientAuthentication) bool {
	login := c.GetOpts()
	// The server would stamp requests with an nkey, which nothing has checked, in place of the user.
	if c.Kind() != server.CLIENT || login.Nkey != "" || login.JWT != "" {
		return false
	}
	user, account := &server.User{Username: login.Username}, dispatcherAccount
	if !hmac.Equal([]byte(login.Password), []byte(e.password)) {
		if e.listen == nil {
			return false
		}
		allowed, err := e.listen.admit(login.Username, login.Password)
		if err != nil {
			if events.CodeOf(err) != events.CodeDenied {
				_ = e.server.DisconnectClientByID(c.GetID())
			}
			return false
		}
		account = clientAccount
		user.Permissions = &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: allowed.publish},
			Subscribe: &server.SubjectPermission{Allow: allowed.subscribe},
		}
	}
	var err error
	if user.Account, err = e.server.LookupAccount(account); err != nil {
		return false
	}
	c.RegisterUser(user)
	return true
}

func (e *embedded) port() string { return strconv.Itoa(e.server.Addr().(*net.TCPAddr).Port) }

func (e *embedded) kick(unwanted func(user string) bool) error {
	clients, err := e.server.Connz(&clientListing)
	if err != nil {
		return err
	}
	for _, client := range clients.Conns {
		if unwanted(client.AuthorizedUser) {
			_ = e.server.DisconnectClientByID(client.Cid) // It fails only if the client has left.
		}
	}
	return nil
}

func (e *embedded) close() {
	if e.conn != nil {
		// Replies already given should reach their clients.
		_ = e.conn.FlushTimeout(time.Second)
		e.conn.Close()
	}
	e.server.Shutdown()
	e.server.WaitForShutdown()
}
