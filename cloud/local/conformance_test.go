package local_test

import (
	"log/slog"
	"testing"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/cloudtest"
	"github.com/muster/muster/cloud/local"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, func(t *testing.T) cloudtest.Provider {
		data := t.TempDir()
		b, err := bus.Open(t.Context(), bus.Options{Data: data, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { b.Close() })
		return cloudtest.Provider{
			Open:       func() cloud.Driver { return local.New(local.Options{Data: data}) },
			Type:       events.InstanceType{Name: "small", Machine: events.Machine{Resources: events.Resources{CPUs: events.CPU}}},
			Credential: b.InstanceCredential,
		}
	})
}
