package journal

import (
	"context"
	"testing"
	"time"
)

func TestLeaseIsHeldUntilReleased(t *testing.T) {
	j := fresh(t)
	first, err := j.Lease(t.Context(), "first")
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), leaseRenewal+500*time.Millisecond)
	defer cancel()
	_, err = j.Lease(ctx, "second")
	wantError(t, err, context.DeadlineExceeded)

	check(t, first.Release(t.Context()))
	second := &Lease{j: j, holder: "second"}
	check(t, second.acquire(t.Context()))
	check(t, first.Release(t.Context()))
	wantError(t, (&Lease{j: j, holder: "third"}).acquire(t.Context()), errLeaseTaken)
}

func TestHolderLearnsThatItsLeaseIsAnothers(t *testing.T) {
	j := fresh(t)
	lease, err := j.Lease(t.Context(), "frozen")
	check(t, err)
	check(t, j.store(t.Context(), leaseTable.put(leaseKey, "successor")))
	select {
	case <-lease.Lost():
	case <-time.After(time.Minute):
		t.Fatal("the lease was never lost")
	}
}
