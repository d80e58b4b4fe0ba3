package main

import (
	"net"
	"sync"
)

// network is loopback proxies between named nodes. A node that is cut off sees
// what it would behind a dead switch: connections stay open and carry nothing,
// and what was sent meanwhile arrives late.
type network struct {
	w *world

	mu      sync.Mutex
	changed *sync.Cond
	cut     map[string]bool
	closed  bool
}

func newNetwork(w *world) *network {
	n := &network{w: w, cut: map[string]bool{}}
	n.changed = sync.NewCond(&n.mu)
	w.t.Cleanup(func() { n.change(func() { n.closed = true }) })
	return n
}

func (n *network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	apply()
	n.changed.Broadcast()
}

func (n *network) cutOff(node string) { n.change(func() { n.cut[node] = true }) }

func (n *network) mend(node string) { n.change(func() { delete(n.cut, node) }) }

// link returns the address at which the node from reaches the node to, which listens on target.
func (n *network) link(from, to, target string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	n.w.check(err)
	n.w.t.Cleanup(func() { _ = l.Close() })
	await := func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		for (n.cut[from] || n.cut[to]) && !n.closed {
			n.changed.Wait()
		}
	}
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			go relay(near, target, await)
		}
	}()
	return l.Addr().String()
}

// relay joins near to target until either end closes. It calls await before it passes anything on.
func relay(near net.Conn, target string, await func()) {
	defer near.Close()
	await()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	ended := make(chan struct{}, 2)
	carry := func(to, from net.Conn) {
		defer func() { ended <- struct{}{} }()
		buffer := make([]byte, 32<<10)
		for {
			n, readErr := from.Read(buffer)
			await()
			if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	go carry(near, far)
	go carry(far, near)
	<-ended
}
