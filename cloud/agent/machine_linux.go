package agent

import (
	"golang.org/x/sys/unix"

	"github.com/muster/muster/events"
)

func physicalMemory() (events.Bytes, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return events.Bytes(info.Totalram) * events.Bytes(info.Unit), err
}
