// Package cloudtest owns the conformance suite that every [cloud.Driver] passes.
package cloudtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
)

// Provider is a source of machines under test.
type Provider struct {
	// Open returns a driver for it. Each call stands for another process: the
	// drivers share the provider's machines and nothing else.
	Open func() cloud.Driver
	// Type is an instance type that it has room for.
	Type events.InstanceType
	// Credential, if set, makes the credential of a launch. A provider needs it
	// when its machines run agents, which leave if theirs is no good.
	Credential func(events.InstanceID) string
}

// Run checks the contract of [cloud.Driver]. It calls provide once for each of
// its subtests, and destroys what they create.
func Run(t *testing.T, provide func(t *testing.T) Provider) {
	for _, behaviour := range []struct {
		name  string
		check func(*suite)
	}{
		{"a machine is listed from Create until Destroy", lifecycle},
		{"a repeated Create starts no second machine", repeatedCreate},
		{"concurrent Creates of one instance start one machine", concurrentCreate},
		{"a repeat of a call never made starts the machine", repeatOfNothing},
		{"another process lists and destroys the machine", anotherProcess},
		{"Destroy goes by the tag when it has no provider ID", destroyByTag},
		{"Destroy of what is not there succeeds", destroyNothing},
		{"clusters do not see or touch each other's machines", separateClusters},
		{"instances come and go independently", manyInstances},
	} {
		t.Run(behaviour.name, func(t *testing.T) {
			s := &suite{T: t, provider: provide(t)}
			s.driver = s.provider.Open()
			s.cluster = s.newCluster()
			behaviour.check(s)
		})
	}
}

func lifecycle(s *suite) {
	s.expect(s.cluster)
	machine := s.create(s.launch("i-1"))
	s.expect(s.cluster, machine)
	s.destroy(s.cluster, machine)
	s.expect(s.cluster)
}

func repeatedCreate(s *suite) {
	launch := s.launch("i-1")
	first := s.create(launch)
	again := s.create(launch)
	s.driver, launch.Repeat = s.provider.Open(), true
	if elsewhere := s.create(launch); again != first || elsewhere != first {
		s.Fatalf("Create gave %v, then %v, then in another process %v", first, again, elsewhere)
	}
	s.expect(s.cluster, first)
}

func concurrentCreate(s *suite) {
	machines := s.createAll("i-1", "i-1", "i-1", "i-1")
	if distinct := slices.Compact(machines); len(distinct) != 1 {
		s.Fatalf("Create gave %v", distinct)
	}
	s.expect(s.cluster, machines[0])
}

func repeatOfNothing(s *suite) {
	launch := s.launch("i-1")
	launch.Repeat = true
	s.expect(s.cluster, s.create(launch))
}

func anotherProcess(s *suite) {
	machine := s.create(s.launch("i-1"))
	s.driver = s.provider.Open()
	s.expect(s.cluster, machine)
	s.destroy(s.cluster, machine)
	s.expect(s.cluster)
}

func destroyByTag(s *suite) {
	machines := s.createAll("i-1", "i-10")
	s.driver = s.provider.Open()
	s.destroy(s.cluster, cloud.Machine{Instance: "i-1"})
	s.expect(s.cluster, machines[1])
}

func destroyNothing(s *suite) {
	machines := s.createAll("i-1", "i-2")
	s.destroy(s.cluster, machines[0])
	s.destroy(s.cluster, machines[0])
	s.destroy(s.cluster, cloud.Machine{Instance: "i-1"})
	s.destroy(s.cluster, cloud.Machine{Instance: "i-3"})
	s.expect(s.cluster, machines[1])
}

func separateClusters(s *suite) {
	ours := s.create(s.launch("i-1"))
	other := s.newCluster()
	s.expect(other)
	s.destroy(other, ours)
	s.destroy(other, cloud.Machine{Instance: "i-1"})

	launch := s.launch("i-1")
	launch.Cluster = other
	theirs := s.create(launch)
	s.expect(other, theirs)
	s.destroy(other, theirs)
	s.expect(other)
	s.expect(s.cluster, ours)
}

func manyInstances(s *suite) {
	machines := s.createAll("i-1", "i-2", "i-3", "i-4", "i-5")
	s.expect(s.cluster, machines...)
	s.destroy(s.cluster, machines[1])
	s.destroy(s.cluster, machines[3])
	s.expect(s.cluster, machines[0], machines[2], machines[4])
}

// suite is one subtest's view of a provider.
type suite struct {
	*testing.T
	provider Provider
	driver   cloud.Driver
	cluster  string
}

// patience bounds the wait for a listing to catch up.
const patience = time.Minute

func (s *suite) newCluster() string {
	cluster := strings.ToLower(rand.Text()[:12])
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		left, err := s.driver.List(ctx, cluster)
		for _, machine := range left {
			err = cmp.Or(s.driver.Destroy(ctx, cluster, machine), err)
		}
		if err != nil {
			s.Errorf("cleaning up: %v", err)
		}
	})
	return cluster
}

func (s *suite) launch(id events.InstanceID) cloud.Launch {
	launch := cloud.Launch{Cluster: s.cluster, Instance: id, Type: s.provider.Type, Credential: "unused"}
	if s.provider.Credential != nil {
		launch.Credential = s.provider.Credential(id)
	}
	return launch
}

func (s *suite) tryCreate(launch cloud.Launch) (cloud.Machine, error) {
	id, err := s.driver.Create(s.Context(), launch)
	if err == nil && id == "" {
		err = fmt.Errorf("no provider ID for %s", launch.Instance)
	}
	return cloud.Machine{Instance: launch.Instance, ProviderID: id}, err
}

func (s *suite) create(launch cloud.Launch) cloud.Machine {
	s.Helper()
	machine, err := s.tryCreate(launch)
	if err != nil {
		s.Fatalf("Create: %v", err)
	}
	return machine
}

// createAll makes its calls concurrently.
func (s *suite) createAll(ids ...events.InstanceID) []cloud.Machine {
	s.Helper()
	machines, errs := make([]cloud.Machine, len(ids)), make([]error, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() { machines[i], errs[i] = s.tryCreate(s.launch(id)) })
	}
	calls.Wait()
	if err := cmp.Or(errs...); err != nil {
		s.Fatalf("Create: %v", err)
	}
	return machines
}

func (s *suite) destroy(cluster string, machine cloud.Machine) {
	s.Helper()
	if err := s.driver.Destroy(s.Context(), cluster, machine); err != nil {
		s.Fatalf("Destroy %v: %v", machine, err)
	}
}

// expect waits until the cluster's listing is want, which is sorted by instance.
func (s *suite) expect(cluster string, want ...cloud.Machine) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got, err := s.driver.List(s.Context(), cluster)
		if err != nil {
			s.Fatalf("List: %v", err)
		}
		slices.SortFunc(got, func(a, b cloud.Machine) int { return cmp.Compare(a.Instance, b.Instance) })
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("List gave %v, want %v", got, want)
		}
	}
}
