package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// clustered is the configuration of a cluster's dispatchers. Jobs run on joined hosts.
const clustered = "driver: none\nreplicas: 3\n" + quickly

// standingBy is what a dispatcher logs when it is ready to take over.
const standingBy = "following the log"

// natsServer builds the NATS server that go.mod names, and returns its path.
var natsServer = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "nats-server")
	if said, err := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building nats-server: %w\n%s", err, said)
	}
	return path, nil
})

// cluster is three NATS servers on the configuration in docs/cluster, and the
// dispatchers and agents around them. Each reaches the others through the network.
type cluster struct {
	*world
	network                      *network
	servers, dispatchers, agents []*node
	// credential is the admin's that commands use.
	credential string
	// logs is the folder that keepLogs writes to.
	logs string
}

// node is a program that can be started again. Its process is the latest of its lives.
type node struct {
	*process
	name string
	// address is a server's for clients, and a dispatcher's for HTTP.
	address string
	prepare func() *exec.Cmd
	lives   []*process
}

// newCluster prepares the servers, and starts none.
func newCluster(w *world) *cluster {
	program, err := natsServer()
	w.check(err)
	c := &cluster{world: w, network: newNetwork(w), logs: w.t.ArtifactDir()}
	w.check(os.CopyFS(w.path("nats"), os.DirFS("../../docs/cluster")))
	w.write("nats/keys.conf", w.muster("credentials", "cluster-key", "muster.key"))
	c.certify()
	w.setenv("NATS_CA", w.path("nats/cert.pem"))
	routes := []string{freeAddress(w.t), freeAddress(w.t), freeAddress(w.t)}
	w.t.Cleanup(c.keepLogs)
	// Servers tell each other where their peers are, and would meet there behind the network's back.
	nowhere := c.network.link("nowhere", "nowhere", routes[0])
	c.network.cutOff("nowhere")
	for i, route := range routes {
		n := &node{name: fmt.Sprint("n", i+1), address: freeAddress(w.t)}
		var peers []string
		for j, peer := range routes {
			if j != i {
				peers = append(peers, strconv.Quote("nats://"+c.network.link(n.name, fmt.Sprint("n", j+1), peer)))
			}
		}
		n.prepare = func() *exec.Cmd {
			cmd := w.command(program, "-c", "nats/nats-server.conf", "--no_advertise", "--cluster_advertise", nowhere)
			cmd.Env = append(slices.Clone(cmd.Env), "NATS_ROUTES=["+strings.Join(peers, ",")+"]")
			for key, value := range map[string]string{
				"NAME": n.name, "STORE": w.path(n.name), "LISTEN": n.address, "ROUTE_LISTEN": route,
				"CERT": "nats/cert.pem", "KEY": "nats/key.pem", "CA": "nats/cert.pem",
			} {
				cmd.Env = append(cmd.Env, "NATS_"+key+"="+strconv.Quote(value))
			}
			return cmd
		}
		c.servers = append(c.servers, n)
	}
	return c
}

// startCluster returns a cluster with a leader and ready hosts, to which the world's commands go.
func startCluster(w *world, config string, dispatchers, hosts int) *cluster {
	c := newCluster(w)
	c.launch(c.servers...)
	for range dispatchers {
		c.addDispatcher(config)
	}
	c.logIn()
	for range hosts {
		c.addHost()
	}
	return c
}

// certify writes a certificate for loopback that is its own authority.
func (c *cluster) certify() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.check(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	c.check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	c.check(err)
	c.write("nats/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	c.write("nats/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func (c *cluster) launch(nodes ...*node) {
	for _, n := range nodes {
		n.process = c.spawn(n.prepare())
		n.lives = append(n.lives, n.process)
	}
}

// urls is the servers as a node reaches them.
func (c *cluster) urls(from string) string {
	var urls []string
	for _, server := range c.servers {
		urls = append(urls, "tls://"+c.network.link(from, server.name, server.address))
	}
	return strings.Join(urls, ",")
}

func (c *cluster) addDispatcher(config string) *node {
	n := &node{name: fmt.Sprint("d", len(c.dispatchers)+1), address: freeAddress(c.t)}
	args := []string{"serve", "--server", c.urls(n.name), "--credential", "muster.key", "--data", n.name, "--http", n.address, "--config", c.write("muster.yaml", config)}
	n.prepare = func() *exec.Cmd { return c.command(c.path("bin/muster"), args...) }
	c.launch(n)
	c.dispatchers = append(c.dispatchers, n)
	return n
}

// logIn waits for the dispatchers, and sends the world's commands to the cluster as an admin.
func (c *cluster) logIn() {
	for _, d := range c.dispatchers {
		d.says(standingBy)
	}
	c.credential = strings.TrimSpace(c.muster("credentials", "issue", "tester", "--role", "admin", "--data", c.leader().name))
	c.setenv("MUSTER_CREDENTIAL", c.credential)
	c.setenv("MUSTER_SERVER", c.urls("user"))
}

// addHost joins a host with four slots.
func (c *cluster) addHost() *node {
	n := &node{name: fmt.Sprint("h", len(c.agents)+1)}
	args := []string{"agent", "--server", c.urls(n.name), "--name", n.name, "--state", n.name, "--cpus", "4"}
	n.prepare = func() *exec.Cmd { return c.command(c.path("bin/muster"), args...) }
	c.launch(n)
	c.agents = append(c.agents, n)
	c.eventually(n.name+" has joined", func() bool { return strings.Contains(c.muster("instances"), n.name) })
	return n
}

// healthy reports whether a dispatcher says that it leads and can commit.
func (n *node) healthy() bool {
	answer, err := (&http.Client{Transport: direct.Transport, Timeout: time.Second}).Get("http://" + n.address + "/healthz")
	return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
}

// leader waits for a healthy dispatcher that is not among the given ones.
func (c *cluster) leader(but ...*node) *node {
	c.t.Helper()
	var i int
	c.eventually("a dispatcher leads", func() bool {
		i = slices.IndexFunc(c.dispatchers, func(n *node) bool { return !slices.Contains(but, n) && n.healthy() })
		return i >= 0
	})
	return c.dispatchers[i]
}

// log is what a node has printed in all its lives.
func (n *node) log() string {
	var all strings.Builder
	for _, life := range n.lives {
		all.WriteString(life.stderr.String())
	}
	return all.String()
}

// keepLogs saves every node's log for go test -artifacts, and prints the end of each if the test has failed.
func (c *cluster) keepLogs() {
	for _, n := range slices.Concat(c.dispatchers, c.agents, c.servers) {
		c.check(os.WriteFile(filepath.Join(c.logs, n.name+".log"), []byte(n.log()), 0o644))
		if lines := slices.Collect(strings.Lines(n.log())); c.t.Failed() {
			c.t.Logf("the end of %s's log:\n%s", n.name, strings.Join(lines[max(0, len(lines)-25):], ""))
		}
	}
}
