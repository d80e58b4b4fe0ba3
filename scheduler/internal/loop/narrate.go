package loop

import (
	"context"
	"log/slog"

	"github.com/muster/muster/events"
)

// narrate logs committed events: queue moves at debug level, and what happens to the fleet above that.
func (l *Loop) narrate(ctx context.Context, batch []events.Event) {
	debug := l.log.Enabled(ctx, slog.LevelDebug)
	moved := func(job events.JobID, cause events.Cause, queue events.Queue) {
		if debug {
			l.log.LogAttrs(ctx, slog.LevelDebug, "job moved to a scheduling queue",
				slog.Uint64("job", uint64(job)), slog.String("event", string(cause)), slog.String("queue", string(queue)))
		}
	}
	for _, e := range batch {
		switch e := e.(type) {
		case *events.JobAdded:
			moved(e.Job, events.CauseAdded, e.Queue)
		case *events.JobUnlocked:
			moved(e.Job, e.Cause, e.Queue)
		case *events.JobMoved:
			moved(e.Job, e.Cause, e.Queue)
		case *events.InstanceRefused, *events.ClusterStray, *events.ClusterLimited, *events.ClusterClockStepped:
			l.log.WarnContext(ctx, events.Summary(e), "seq", e.Head().Seq)
		case *events.InstanceReady, *events.InstanceMode, *events.InstanceStopping, *events.InstanceGone:
			l.log.InfoContext(ctx, events.Summary(e), "seq", e.Head().Seq)
		}
	}
}
