package journal

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
)

// startCluster runs three servers, and returns them by name with their URLs.
func startCluster(t *testing.T) (map[string]*server.Server, string) {
	t.Helper()
	var listeners []net.Listener
	var routes, urls []string
	for range 3 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		listeners, routes = append(listeners, l), append(routes, "nats://"+l.Addr().String())
	}
	servers := map[string]*server.Server{}
	for i, l := range listeners {
		o := &server.Options{ServerName: fmt.Sprint("n", i), Routes: server.RoutesFromStr(strings.Join(routes, ","))}
		o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port}
		check(t, l.Close())
		servers[o.ServerName] = startServer(t, o)
		urls = append(urls, servers[o.ServerName].ClientURL())
	}
	eventually(t, "the cluster forms", func() bool {
		for _, s := range servers {
			if len(s.JetStreamClusterPeers()) == 3 {
				return true
			}
		}
		return false
	})
	return servers, strings.Join(urls, ",")
}

// patiently repeats what fails for want of a leader, as a dispatcher does.
func patiently(t *testing.T, try func() error) {
	t.Helper()
	eventually(t, "the cluster answers", func() bool {
		err := try()
		if !errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrFenced) {
			check(t, err)
		}
		return err == nil
	})
}

func TestRestoredClusterOutlivesAServerAndItsLeader(t *testing.T) {
	t.Parallel()
	servers, urls := startCluster(t)
	file, manifest := backUp(t, sampleFolder(t))
	patiently(t, func() error {
		_, err := Restore(t.Context(), file, bus.Target{Server: urls}, 3)
		return err
	})
	leader, standby := create(t, connect(t, urls), Options{Replicas: 3}), create(t, connect(t, urls), Options{Replicas: 3})
	wantSampleHistory(t, standby, manifest.Head)
	_, err := leader.Lease(t.Context(), "leader")
	check(t, err)
	deposed := writer(t, leader)
	check(t, deposed.Append(t.Context(), sample(301, 1500)))
	followed := make(chan error, 1)
	go func() {
		next := uint64(1)
		for e, err := range until(standby.Follow(t.Context(), 1), 3000) {
			if err != nil || e.Head().Seq != next {
				followed <- fmt.Errorf("following event %d: got %v, %w", next, e, err)
				return
			}
			next++
		}
		followed <- nil
	}()

	stream, err := leader.js.Stream(t.Context(), events.Stream)
	check(t, err)
	equal(t, "replicas", stream.CachedInfo().Config.Replicas, 3)
	leader.nc.Close()
	stopServer(servers[stream.CachedInfo().Cluster.Leader])

	lease, err := standby.Lease(t.Context(), "standby")
	check(t, err)
	patiently(t, func() error {
		extent, err := standby.Extent(t.Context())
		if err != nil {
			return err
		}
		w, err := standby.Writer(t.Context(), extent.Last)
		if err != nil {
			return err
		}
		defer w.Close()
		return w.Append(t.Context(), sample(extent.Last+1, 3000))
	})
	archive(t, standby, 100)
	check(t, <-followed)
	deposed.j = standby // as if it woke with a working connection
	wantError(t, deposed.Append(t.Context(), sample(1501, 1510)), ErrFenced)
	head, err := standby.Verify(t.Context(), nil, deposed.Head())
	check(t, err)
	equal(t, "head", head.Seq, 3000)
	check(t, lease.Release(t.Context()))

	file, _ = backUpThrough(t, bus.Target{Server: urls}, 0)
	back := t.TempDir()
	_, err = Restore(t.Context(), file, bus.Target{Data: back}, 1)
	check(t, err)
	wantSampleHistory(t, open(t, back), head)
}
