package bus

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestASilentServerIsGivenUpAndTheNextGetsLonger(t *testing.T) {
	t.Parallel()
	frozen := must(net.Listen("tcp", "127.0.0.1:0"))
	defer frozen.Close()
	g := &greeter{least: 10 * time.Millisecond}
	for range 2 {
		if _, err := g.Dial("tcp", frozen.Addr().String()); !errors.Is(err, os.ErrDeadlineExceeded) && !os.IsTimeout(err) {
			t.Fatalf("dialling a silent server: got %v", err)
		}
	}
	if g.silent != 2 {
		t.Errorf("the wait was doubled %d times, want 2", g.silent)
	}
	g.least = loginTimeout
	conn := must(g.Dial("tcp", plainServer(t, "127.0.0.1:-1", "").Addr().String()))
	defer conn.Close()
	if greeting := string(must(io.ReadAll(io.LimitReader(conn, 6)))); !strings.HasPrefix(greeting, "INFO {") || g.silent != 0 {
		t.Errorf("the greeting begins %q, and the wait is doubled %d times", greeting, g.silent)
	}
}
