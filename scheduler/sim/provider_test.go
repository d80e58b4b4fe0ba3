package sim

import (
	"testing"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/cloudtest"
	"github.com/muster/muster/events"
)

func TestTheSimulatedCloudIsAConformingDriver(t *testing.T) {
	cloudtest.Run(t, func(*testing.T) cloudtest.Provider {
		p := &provider{now: func() events.Time { return epoch }, started: func(*machine) {}, ended: func(*machine) {}}
		return cloudtest.Provider{Open: func() cloud.Driver { return p }, Type: events.InstanceType{Name: "S"}}
	})
}
