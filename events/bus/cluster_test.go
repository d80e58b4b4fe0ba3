package bus

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

const shipped = "../../docs/cluster"

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// userFiles makes a site's own authority, and a certificate from it for names.
func userFiles(t *testing.T, names ...string) events.TLSConfig {
	dir, until := t.TempDir(), time.Now().Add(time.Hour)
	authority := must(certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "site"}, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil))
	authority.Leaf = must(x509.ParseCertificate(authority.Certificate[0]))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}, NotAfter: until}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	pair := must(certify(template, &authority))
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})
	return events.TLSConfig{
		CA:   writeFile(t, dir, "ca.pem", authorityPEM(authority.Certificate[0])),
		Cert: writeFile(t, dir, "cert.pem", authorityPEM(pair.Certificate[0])),
		Key:  writeFile(t, dir, "key.pem", private),
	}
}

func runServer(t *testing.T, opts *server.Options) *server.Server {
	t.Helper()
	opts.NoSigs = true
	s := must(server.NewServer(opts))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("a server did not start")
	}
	return s
}

// plainServer is what nats-server -js gives, and whatever more the text configures.
func plainServer(t *testing.T, address, more string) *server.Server {
	t.Helper()
	opts := &server.Options{}
	check(t, opts.ProcessConfigString(fmt.Sprintf("server_name: plain\nlisten: %q\njetstream {store_dir: %q}\n%s", address, t.TempDir(), more)))
	return runServer(t, opts)
}

// shippedCluster runs three servers on the files in the documentation. It returns their URLs.
func shippedCluster(t *testing.T, key string, adjust func(*server.Options)) ([]*server.Server, string) {
	dir, files := t.TempDir(), userFiles(t, "127.0.0.1")
	check(t, os.CopyFS(dir, os.DirFS(shipped)))
	writeFile(t, dir, "keys.conf", []byte(must(ClusterKey(key))))
	routes := []string{freeAddress(), freeAddress(), freeAddress()}
	var servers []*server.Server
	var urls []string
	for i, route := range routes {
		for name, value := range map[string]string{
			"NAME": fmt.Sprint("n", i+1), "LISTEN": "127.0.0.1:-1", "STORE": t.TempDir(), "ROUTE_LISTEN": route,
			"ROUTES": "[nats://" + strings.Join(routes, ",nats://") + "]", "CERT": files.Cert, "KEY": files.Key, "CA": files.CA,
		} {
			t.Setenv("NATS_"+name, value)
		}
		opts := must(server.ProcessConfigFile(filepath.Join(dir, "nats-server.conf")))
		adjust(opts)
		servers = append(servers, runServer(t, opts))
		urls = append(urls, "nats://"+servers[i].Addr().String())
	}
	t.Setenv("NATS_CERT", "")
	eventually(t, "the servers form a cluster", func() bool {
		return len(servers[0].JetStreamClusterPeers())+len(servers[1].JetStreamClusterPeers())+len(servers[2].JetStreamClusterPeers()) == 3
	})
	return servers, strings.Join(urls, ",")
}

func TestTheShippedAccountsAreTheEmbeddedOnes(t *testing.T) {
	if string(must(os.ReadFile(filepath.Join(shipped, "accounts.conf")))) != accountsConf {
		t.Errorf("copy accounts.conf to %s", shipped)
	}
}

func TestTheShippedCluster(t *testing.T) {
	key := filepath.Join(t.TempDir(), "muster.key")
	servers, urls := shippedCluster(t, key, func(opts *server.Options) {
		if !opts.SyncAlways {
			t.Error("the shipped configuration does not fsync")
		}
		opts.SyncAlways = opts.ServerName != "n3"
	})
	first := open(t, Options{Server: urls, Credential: key, Replicas: 3}).withLog()
	wantCode(t, second(Open(bounded(t), Options{Data: t.TempDir(), Server: urls})), events.CodeDenied, "give the dispatchers' key")
	wantCode(t, second(Open(bounded(t), Options{Data: t.TempDir(), Server: urls, Credential: must(newKey())})), events.CodeDenied, "does not know")
	tool := must(Login(bounded(t), urls, key))
	must(must(jetstream.New(tool)).Stream(bounded(t), "OBJ_MUSTER_SUBMISSIONS"))
	tool.Close()
	authority := os.Getenv("NATS_CA")
	t.Setenv("NATS_CA", "") // Credentials carry it.

	t.Run("only the server that does not fsync is named", func(t *testing.T) {
		if log := first.log.String(); strings.Count(log, "level=WARN") != 1 || !strings.Contains(log, "fsync") || !strings.Contains(log, "server=n3") {
			t.Errorf("the log says:\n%s", log)
		}
	})
	t.Run("roles", func(t *testing.T) { testRoles(t, first) })
	t.Run("the nats CLI", func(t *testing.T) { testCLI(t, first.in(t), Target{Data: first.opts.Data}) })
	t.Run("dispatchers share credentials and revocations", func(t *testing.T) {
		t.Setenv("NATS_CA", authority)
		ctx, other := bounded(t), open(t, Options{Server: urls, Credential: must(readLine(key)), Replicas: 3})
		line, token := first.in(t).grant(Grant{Name: "shared", Role: Reader}), first.InstanceToken("i-40")
		if id := must(other.Verify(line)); id.Name != "shared" {
			t.Errorf("the other dispatcher took it for %+v", id)
		}
		client := dial(t, first.target(line))
		must(Redeem(ctx, first.target(token), t.TempDir()))
		first.Close()
		wantCode(t, second(Redeem(ctx, other.target(token), t.TempDir())), events.CodeDenied, "has been used")
		check(t, Revoke(ctx, dial(t, Target{Data: first.opts.Data}).Conn, "shared"))
		client.wantKicked()

		agent := dial(t, other.target(other.InstanceCredential("i-41")))
		servers[slices.IndexFunc(servers, func(s *server.Server) bool { return s.Name() == agent.ConnectedServerName() })].Shutdown()
		eventually(t, "the agent reports through another server", func() bool {
			_, err := agent.Request(wire.ReportSubject("i-41"), nil, time.Second)
			return err == nil
		})
	})
	t.Run("with no dispatcher a good credential is not taken for a bad one", func(t *testing.T) {
		up := servers[slices.IndexFunc(servers, (*server.Server).Running)]
		if _, err := Connect(bounded(t), Target{Server: up.Addr().String(), Credential: first.InstanceCredential("i-42")}); !errors.Is(err, ErrNoDispatcher) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPlainServerWorksWithWarnings(t *testing.T) {
	t.Parallel()
	url := plainServer(t, "127.0.0.1:-1", "").ClientURL()
	f := open(t, Options{Server: url}).withLog()
	for _, want := range []string{"anonymous admin", "max_payload", "fsync", "servers=[plain]"} {
		if !strings.Contains(f.log.String(), want) {
			t.Errorf("no warning says %q", want)
		}
	}
	for _, target := range []Target{{Server: url}, {Data: f.opts.Data}, {Server: url, Data: t.TempDir()}} {
		dial(t, target).wantIdentity(api, Identity{Name: Anonymous, Role: Admin})
	}
	dial(t, f.target(f.SupervisorCredential(3, 9, "ada"))).wantIdentity(api, Identity{Name: "ada", Role: Submitter, Job: 3, Ticket: 9})
	token := must(Redeem(bounded(t), f.target(f.InstanceToken("i-1")), t.TempDir()))
	dial(t, Target{Data: f.opts.Data, Credential: token, Instance: "i-1"}).
		wantIdentity(wire.ReportSubject("i-1"), Identity{Name: "i-1", Role: Agent, Instance: "i-1"})
	host := dial(t, Target{Server: url, Instance: "lab1"})
	host.wantIdentity(wire.ReportSubject("lab1"), Identity{Name: "lab1", Role: Agent, Instance: "lab1", Joined: true})

	wantCode(t, second(List(bounded(t), host.Conn)), events.CodeConflict, "does not check")
	if got := must(JoinCommand(bounded(t), host.Conn)); got != "muster agent --server "+url {
		t.Errorf("the join command is %q", got)
	}
	if got := External(f.opts.Data); got != url {
		t.Errorf("the folder's cluster is %q", got)
	}
	// HTTP stays closed.
	must(f.Verify(f.OwnerCredential()))
	wantCode(t, second(f.Verify(open(t, Options{Server: url}).OwnerCredential())), events.CodeDenied, "not issued")
}

// login is a server's demand, and what meets it.
type login struct {
	config, userinfo string
	env              map[string]string
}

func operatorMode(t *testing.T) login {
	operator, system, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	user, systemID, accountID := must(nkeys.CreateUser()), must(system.PublicKey()), must(account.PublicKey())
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage = -1
	creds := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
	return login{
		config: fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%s: %q, %s: %q}",
			must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)), systemID,
			systemID, must(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, must(claims.Encode(operator))),
		env: map[string]string{"NATS_CREDS": writeFile(t, t.TempDir(), "user.creds", creds)},
	}
}

func TestADispatcherLogsInAsTheServerNeeds(t *testing.T) {
	user, files := must(nkeys.CreateUser()), userFiles(t, "127.0.0.1")
	for name, c := range map[string]login{
		"a password in the URL": {config: `authorization {user: u, password: s3cret}`, userinfo: "u:s3cret@"},
		"a token in the URL":    {config: `authorization {token: s3cret}`, userinfo: "s3cret@"},
		"NATS_USER":             {config: `authorization {user: u, password: s3cret}`, env: map[string]string{"NATS_USER": "u", "NATS_PASSWORD": "s3cret"}},
		"NATS_NKEY": {
			config: fmt.Sprintf(`authorization {users: [{nkey: %s}]}`, must(user.PublicKey())),
			env:    map[string]string{"NATS_NKEY": writeFile(t, t.TempDir(), "seed", must(user.Seed()))},
		},
		"NATS_CREDS": operatorMode(t),
		"a client certificate": {
			config: fmt.Sprintf(`tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 30}`, files.Cert, files.Key, files.CA),
			env:    map[string]string{"NATS_CA": files.CA, "NATS_CERT": files.Cert, "NATS_KEY": files.Key},
		},
	} {
		t.Run(name, func(t *testing.T) {
			address := plainServer(t, "127.0.0.1:-1", c.config).Addr().String()
			wantCode(t, second(Open(bounded(t), Options{Data: t.TempDir(), Server: address})), events.CodeDenied, address)
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			f := open(t, Options{Server: "nats://" + c.userinfo + address})
			dial(t, Target{Data: f.opts.Data}).wantIdentity(api, Identity{Name: Anonymous, Role: Admin})
			if said := f.log.String() + must(f.JoinCommand(bounded(t))); strings.Contains(said, "s3cret") {
				t.Errorf("the secret was printed: %s", said)
			}
		})
	}
}

func TestADispatcherWaitsForItsCluster(t *testing.T) {
	t.Parallel()
	address, log := freeAddress(), &logBuffer{}
	opts := Options{Data: t.TempDir(), Server: address, Log: log.logger()}
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Open(brief, Options{Data: opts.Data, Server: address}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with no server: got %v", err)
	}
	opened := make(chan *Bus)
	go func() { opened <- must(Open(bounded(t), opts)) }()
	eventually(t, "it says that it waits", func() bool { return strings.Contains(log.String(), "waiting for the NATS cluster") })
	plainServer(t, address, "")
	(<-opened).Close()
}

func TestAnOldServerIsNamed(t *testing.T) {
	t.Parallel()
	s := plainServer(t, "127.0.0.1:-1", "")
	for version, refused := range map[string]bool{"2.14.9": true, "2.9.25": true, "2.15.0-RC.1": false, "2.100.0": false, "3.0.0": false} {
		b, conn := &Bus{log: discard}, must(nats.Connect(s.ClientURL()))
		defer conn.Close()
		// Another server of the cluster answers beside the real one.
		must(conn.Subscribe("$SYS.REQ.ACCOUNT.PING.CONNZ", func(msg *nats.Msg) {
			_ = msg.Respond(fmt.Appendf(nil, `{"server":{"name":"other","ver":%q}}`, version))
		}))
		if err := b.inspect(&cluster{conn: conn}); refused {
			wantCode(t, err, events.CodeConflict, "other is version "+version)
		} else {
			check(t, err)
		}
		conn.Close()
	}
}
