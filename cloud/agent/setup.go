package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/cloud/agent/internal/keeper"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// maxSetups bounds the setups that are kept for later attempts.
const maxSetups = 64

// setup is a job's private part, worked out once for all attempts that share it.
type setup struct {
	wire.Setup
	vars    variables
	environ *keeper.Environ
}

// setupOf returns t's setup. It waits for the dispatcher until t is stopped.
func (a *agent) setupOf(t *attempt) (*setup, error) {
	a.mu.Lock()
	known, conn := a.setups[t.order.Setup], a.conn
	a.mu.Unlock()
	if known != nil && !t.order.Supervisor {
		return known, nil
	}
	if conn == nil {
		return nil, errors.New("the agent was refused before it had the job's setup")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	a.onStop(t, func(events.Cause) { cancel() })
	s := new(setup)
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		s.Setup = wire.Setup{}
		err := ask(ctx, conn, wire.SetupSubject(a.opts.Instance), &wire.SetupRequest{Ticket: t.Ticket}, &s.Setup)
		if err == nil && s.Error == nil {
			break
		}
		if err == nil && s.Error.Code != events.CodeUnavailable {
			return nil, fmt.Errorf("fetching the job's setup: %w", s.Error)
		}
		if !pause(ctx, retry) {
			return nil, ctx.Err()
		}
	}
	if s.vars = a.sharedVariables(&s.Setup); t.order.Supervisor {
		a.pointAtDispatcher(s, conn)
	}
	s.environ = &keeper.Environ{Entries: s.vars.entries()}
	if !t.order.Supervisor {
		a.mu.Lock()
		defer a.mu.Unlock()
		if len(a.setups) >= maxSetups {
			clear(a.setups)
		}
		a.setups[t.order.Setup] = s
	}
	return s, nil
}
