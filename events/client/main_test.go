package client_test

import (
	"context"
	"errors"
	"log"
	"os"
	"testing"

	"github.com/muster/muster/events/client"
	"github.com/muster/muster/scheduler/dispatcher"
)

// TestMain gives the examples a real dispatcher in MUSTER_DATA.
func TestMain(m *testing.M) {
	if err := runServed(m); err != nil {
		log.Fatal(err)
	}
}

func runServed(m *testing.M) error {
	data, err := os.MkdirTemp("", "muster-examples-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(data) }()
	if err := errors.Join(os.Setenv("MUSTER_DATA", data), os.Unsetenv("MUSTER_CREDENTIAL")); err != nil {
		return err
	}
	ctx := context.Background()
	d, err := dispatcher.Start(ctx, dispatcher.Options{Data: data})
	if err != nil {
		return err
	}
	c, err := client.Connect(ctx, client.Options{Data: data})
	if err != nil {
		return err
	}
	defer c.Close()
	m.Run()
	if err := c.Stop(ctx, true); err != nil {
		return err
	}
	return d.Wait()
}
