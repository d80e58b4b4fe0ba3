package local

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// closeInherited closes what the dispatcher's own caller left open in it, such
// as a pipe that a shell or make waits on. Go opens everything close-on-exec,
// so any other descriptor came from there.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > unix.Stderr {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
}
