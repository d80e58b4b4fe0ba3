package agent

import (
	"golang.org/x/sys/unix"

	"github.com/muster/muster/events"
)

func physicalMemory() (events.Bytes, error) {
	size, err := unix.SysctlUint64("hw.memsize")
	return events.Bytes(size), err
}
