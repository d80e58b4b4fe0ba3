package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
)

// provider is the simulated cloud, and a [cloud.Driver].
type provider struct {
	now func() events.Time
	// started and ended are told of each machine.
	started, ended func(*machine)

	// quota bounds all machines, and groupQuotas those of a type's quota_group.
	quota       *int
	groupQuotas map[string]int
	// These list the names of types.
	noCapacity, bootFails, errors, startErrors []string
	throttledUntil                             events.Time

	mu       sync.Mutex
	machines []*machine
	made     int
}

type machine struct {
	cloud.Machine
	cluster string
	kind    events.InstanceType
	// dud marks one that never boots, and faulty one on which no job can start.
	dud, faulty, ended bool
}

func (p *provider) throttle() error {
	if p.now() < p.throttledUntil {
		return &cloud.Refusal{Class: events.CauseThrottled, Message: "too many requests"}
	}
	return nil
}

// Create starts a machine, unless the instance has one.
func (p *provider) Create(_ context.Context, launch cloud.Launch) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.throttle(); err != nil {
		return "", err
	}
	for _, m := range p.machines {
		if m.cluster == launch.Cluster && m.Instance == launch.Instance {
			return m.ProviderID, nil
		}
	}
	if err := p.refusal(&launch.Type); err != nil {
		return "", err
	}
	p.made++
	m := &machine{
		Machine: cloud.Machine{Instance: launch.Instance, ProviderID: "sim-" + strconv.Itoa(p.made)}, cluster: launch.Cluster, kind: launch.Type,
		dud: slices.Contains(p.bootFails, launch.Type.Name), faulty: slices.Contains(p.startErrors, launch.Type.Name),
	}
	p.machines = append(p.machines, m)
	p.started(m)
	return m.ProviderID, nil
}

func (p *provider) refusal(t *events.InstanceType) error {
	inGroup := 0
	for _, m := range p.machines {
		if m.kind.QuotaGroup == t.QuotaGroup {
			inGroup++
		}
	}
	switch groupQuota, limited := p.groupQuotas[t.QuotaGroup]; {
	case p.quota != nil && len(p.machines) >= *p.quota:
		return &cloud.Refusal{Class: events.CauseQuota, Message: fmt.Sprintf("the account's instance quota is %d", *p.quota)}
	case limited && inGroup >= groupQuota:
		return &cloud.Refusal{Class: events.CauseQuota, Group: true, Message: fmt.Sprintf("the quota for group %s is %d", t.QuotaGroup, groupQuota)}
	case slices.Contains(p.noCapacity, t.Name):
		return &cloud.Refusal{Class: events.CauseCapacity, Message: "no capacity for type " + t.Name}
	case slices.Contains(p.errors, t.Name):
		return fmt.Errorf("the image for type %s does not exist", t.Name)
	}
	return nil
}

// List returns a cluster's machines.
func (p *provider) List(_ context.Context, cluster string) (machines []cloud.Machine, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.machines {
		if m.cluster == cluster {
			machines = append(machines, m.Machine)
		}
	}
	return machines, p.throttle()
}

// Destroy ends a machine.
func (p *provider) Destroy(_ context.Context, cluster string, target cloud.Machine) error {
	err := p.throttle()
	if err == nil {
		p.end(cluster, target)
	}
	return err
}

// end takes a machine away, and returns it if there was one.
func (p *provider) end(cluster string, target cloud.Machine) *machine {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.machines, func(m *machine) bool {
		return m.cluster == cluster && (m.ProviderID == target.ProviderID || target.ProviderID == "" && m.Instance == target.Instance)
	})
	if at < 0 {
		return nil
	}
	m := p.machines[at]
	p.machines, m.ended = slices.Delete(p.machines, at, at+1), true
	p.ended(m)
	return m
}
