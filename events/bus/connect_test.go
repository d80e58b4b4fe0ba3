package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
)

func (f *fixture) owner() Identity { return must(f.Verify(f.OwnerCredential())) }

func TestTheBusIsClosedByDefault(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Data: filepath.Join(t.TempDir(), "new", "data")})
	if !Loopback(f.endpoint.Address) {
		t.Errorf("it listens on %s", f.endpoint.Address)
	}
	for name, want := range map[string]os.FileMode{".": 0o700, keyFile: 0o600, credentialFile: 0o600, authorityFile: 0o600, endpointFile: 0o600} {
		if got := must(os.Stat(filepath.Join(f.opts.Data, name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
	for _, login := range []nats.Option{nil, nats.UserInfo(dispatcherAccount, ""), nats.Token("x"), nats.UserInfo("admin~root~owner~", "")} {
		if _, err := nats.Connect(f.URL(), login, nats.Timeout(patience)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("got %v without a credential", err)
		}
	}
	wantCode(t, second(Connect(bounded(t), Target{Server: f.URL(), Data: t.TempDir()})), events.CodeDenied, "needs a credential")
	wantCode(t, second(Connect(bounded(t), f.target(open(t, Options{}).OwnerCredential()))), events.CodeDenied, "another dispatcher's")
	wantCode(t, second(f.Identify(api, "", nil)), events.CodeDenied, "does not vouch")

	config := f.servers.(*embedded).server.JetStreamConfig()
	if !config.SyncAlways || config.StoreDir != filepath.Join(f.opts.Data, "jetstream") || f.Conn().MaxPayload() != events.MaxMessageBytes {
		t.Errorf("the server has %+v and takes %d bytes", config, f.Conn().MaxPayload())
	}
}

func TestWaysToGiveACredential(t *testing.T) {
	f := open(t, Options{})
	data, line, reader := f.opts.Data, f.grant(Grant{Name: "r", Role: Reader}), Identity{Name: "r", Role: Reader}
	dial(t, Target{Data: data}).wantIdentity(api, f.owner())
	dial(t, Target{Data: data, Server: f.URL()}).wantIdentity(api, f.owner())
	dial(t, Target{Data: data, Server: freeAddress() + ", " + f.endpoint.Address}).wantIdentity(api, f.owner())
	dial(t, Target{Data: data, Credential: " " + line + "\n"}).wantIdentity(api, reader)
	dial(t, f.target(writeFile(t, t.TempDir(), "muster1.txt", []byte("\ufeff"+line+"\r\n")))).wantIdentity(api, reader)
	for _, v := range must(Environment(Target{Data: data}, t.TempDir())) {
		t.Setenv(v.Name, v.Value)
	}
	dial(t, Target{Data: data, Server: f.URL()}).wantIdentity(api, f.owner())
	t.Setenv(CredentialEnv, line)
	dial(t, Target{Data: data}).wantIdentity(api, reader)

	signature := must(parseCredential(line)).signature
	for given, want := range map[string]string{
		line[:len(line)-9]: "cut short", line[:40]: "cut short", line[1:]: "neither", must(newKey()): "for muster serve alone",
		writeFile(t, t.TempDir(), "empty", nil): "is empty", t.TempDir(): "neither",
	} {
		_, err := Connect(bounded(t), f.target(given))
		if wantCode(t, err, events.CodeInvalid, want); strings.Contains(err.Error(), signature) {
			t.Errorf("the secret is in %q", err)
		}
	}
	for _, server := range []string{"http://127.0.0.1:1", "nats://", ",", "nats://u:s3cret@127.0.0.1:port"} {
		_, err := Connect(bounded(t), Target{Server: server})
		if wantCode(t, err, events.CodeInvalid, "not a server's URL"); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the secret is in %q", err)
		}
	}
}

func TestTheFoldersCredentialGoesOnlyToItsOwnBus(t *testing.T) {
	t.Parallel()
	f := open(t, Options{Advertise: "tls://head.example:4222"})
	for server, want := range map[string]bool{
		"localhost:1": true, "nats://head.example": true, "head.example:4223": false, "other.example": false, "127.0.0.1,other.example": false,
	} {
		if _, c, err := (Target{Data: f.opts.Data, Server: server}).resolve(""); err != nil || (c != nil) != want {
			t.Errorf("%s: got a credential: %t, %v", server, c != nil, err)
		}
	}
}

func TestNoDispatcher(t *testing.T) {
	t.Parallel()
	stopped := open(t, Options{})
	stopped.Close()
	// Whoever has the port now must not be sent the credential.
	successor := must(net.Listen("tcp", stopped.endpoint.Address))
	defer successor.Close()
	missing := filepath.Join(t.TempDir(), "missing")
	for _, target := range []Target{{Data: missing}, {Data: stopped.opts.Data}, {Server: freeAddress()}} {
		if _, err := Connect(bounded(t), target); !errors.Is(err, ErrNoDispatcher) || !strings.Contains(err.Error(), "muster serve") {
			t.Errorf("%+v: got %v", target, err)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("connecting made the data folder")
	}
	check(t, successor.(*net.TCPListener).SetDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := successor.Accept(); err == nil {
		t.Error("the stale port was dialled")
	}
}

func TestARequestThatNoOneServesFailsAtOnce(t *testing.T) {
	t.Parallel()
	f := open(t, Options{})
	if _, err := dial(t, Target{Data: f.opts.Data}).Request(events.APIPrefix+"unserved", nil, patience); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
}

func TestAClientFollowsTheFolderFromPortToPort(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	connected := make(chan *nats.Conn)
	go func() { connected <- must(Connect(bounded(t), Target{Data: data, Wait: true})) }()
	f := open(t, Options{Data: data})
	client := &peer{Conn: <-connected, t: t}
	defer client.Close()
	for _, files := range []events.TLSConfig{userFiles(t, "head.example"), {}} {
		client.wantIdentity(api, f.owner())
		reconnects := client.Stats().Reconnects
		f.Close()
		f = open(t, Options{Data: data, TLS: files})
		eventually(t, "it reconnects", func() bool { return client.Stats().Reconnects > reconnects && client.IsConnected() })
	}
	client.wantIdentity(api, f.owner())
}

func TestOneDispatcherToAFolder(t *testing.T) {
	t.Parallel()
	f := open(t, Options{})
	data := f.opts.Data
	for _, err := range []error{second(Open(bounded(t), Options{Data: data})), second(LockStore(bounded(t), data))} {
		if !errors.Is(err, ErrBusy) || !strings.Contains(err.Error(), data) {
			t.Fatalf("got %v", err)
		}
	}
	dial(t, Target{Data: data}).wantIdentity(api, f.owner())

	// startsAfter checks that a dispatcher, and a client behind it, wait for release.
	startsAfter := func(release func()) *Bus {
		opened, connected := make(chan *Bus, 1), make(chan *nats.Conn, 1)
		go func() { opened <- must(Open(bounded(t), Options{Data: data})) }()
		eventually(t, "the next one claims the folder", func() bool { return Serving(data) && second(readEndpoint(data)) != nil })
		go func() { connected <- must(Connect(bounded(t), Target{Data: data})) }()
		select {
		case <-opened:
			t.Fatal("two processes had the store open")
		case <-time.After(claimPatience + 100*time.Millisecond):
		}
		release()
		next := <-opened
		conn := <-connected
		defer conn.Close()
		must(List(bounded(t), conn))
		return next
	}
	f.Leaving()
	startsAfter(f.Close).Close()
	startsAfter(must(LockStore(bounded(t), data))).Close()
}

func TestAClientWaitsForABusyDispatcher(t *testing.T) {
	t.Parallel()
	data, retried := t.TempDir(), make(chan struct{})
	var logins atomic.Int32
	b := must(Open(bounded(t), Options{Data: data, Ended: func(Identity) bool {
		switch logins.Add(1) {
		case 1:
			<-retried
		case 2:
			close(retried)
		}
		return false
	}}))
	defer b.Close()
	must(Connect(bounded(t), Target{Data: data, Credential: b.SupervisorCredential(1, 1, "ada")})).Close()
}

func TestAFailedStartSaysWhyAndFreesTheFolder(t *testing.T) {
	t.Parallel()
	data, taken := t.TempDir(), must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	files, foreign := userFiles(t, "a"), userFiles(t, "b")
	for _, c := range []struct {
		opts Options
		want string
	}{
		{Options{Listen: taken.Addr().String()}, "address already in use"},
		{Options{Listen: "4222"}, "HOST:PORT"},
		{Options{Listen: "127.0.0.1:70000"}, "HOST:PORT"},
		{Options{Advertise: "http://x"}, "advertise"},
		{Options{TLS: events.TLSConfig{Cert: files.Cert}}, "both cert and key"},
		{Options{TLS: events.TLSConfig{Cert: files.Cert, Key: foreign.Key}}, "does not match"},
		{Options{TLS: events.TLSConfig{Cert: files.Cert, Key: files.Key, CA: foreign.CA}}, "tls.ca"},
		{Options{Server: freeAddress(), Credential: keyTag + ":short"}, "dispatchers' key"},
	} {
		c.opts.Data = data
		if _, err := Open(bounded(t), c.opts); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v, want %q", c.opts, err, c.want)
		}
	}
	open(t, Options{Data: data}).Close()
	writeFile(t, data, keyFile, []byte("garbage"))
	if _, err := Open(bounded(t), Options{Data: data}); !strings.Contains(fmt.Sprint(err), "is damaged") {
		t.Errorf("with a damaged key: got %v", err)
	}
}

func TestConnectStopsWithItsContext(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Connect(ctx, Target{Server: silent.Addr().String()}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAPrivateServerOpensTheSameStore(t *testing.T) {
	t.Parallel()
	f := open(t, Options{}).withLog()
	f.Close()
	private := must(OpenPrivate(f.opts.Data, nil))
	defer private.Close()
	if got := must(must(jetstream.New(private.Conn())).Stream(bounded(t), events.Stream)).CachedInfo().State.Msgs; got != 3 {
		t.Errorf("it has %d events, want 3", got)
	}
	if address := private.embedded.server.Addr(); address != nil {
		t.Errorf("it listens on %s", address)
	}
}
