// Package cloud is what the dispatcher asks of a source of machines. It knows
// nothing of scheduling policy.
package cloud

import (
	"context"
	"errors"

	"github.com/muster/muster/events"
)

// Driver starts and stops the machines of one cluster. Its methods are called
// concurrently, and any call may be repeated, also by another process.
type Driver interface {
	// Create starts a machine whose agent will report as the given instance,
	// and returns the provider's ID for it. Repeating it starts no second machine.
	Create(ctx context.Context, launch Launch) (providerID string, err error)
	// List returns the machines with the cluster's tag that are not yet
	// destroyed. It may lag behind Create and Destroy.
	List(ctx context.Context, cluster string) ([]Machine, error)
	// Destroy returns nil once nothing runs on the machine any more, or if
	// there is no such machine. With no ProviderID it goes by the instance's tag.
	// It never touches a machine without the cluster's tag.
	Destroy(ctx context.Context, cluster string, machine Machine) error
}

// Launch is a request for one instance.
type Launch struct {
	Cluster  string
	Instance events.InstanceID
	Type     events.InstanceType
	// Credential is what the agent needs to reach the bus as this instance, as
	// one line of text. It is good for a single use where others could read it.
	Credential string
	// Repeat says that an earlier dispatcher may have made this call already,
	// so a listing that lags must not be taken to show that it did not.
	Repeat bool
}

// Machine is a machine as the provider lists it.
type Machine struct {
	Instance   events.InstanceID
	ProviderID string
}

// Refusal is a provider's error that the scheduler treats in its own way.
type Refusal struct {
	// Class is events.CauseQuota, CauseCapacity, CauseThrottled or CauseError.
	Class events.Cause
	// Group is set for a quota that covers only the type's QuotaGroup.
	Group bool
	// Message is the provider's own.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Classify returns the refusal in err's chain, or else one of class CauseError.
func Classify(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	return &Refusal{Class: events.CauseError, Message: err.Error()}
}
