package agent

import (
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/muster/muster/events"
)

// jobUser is who jobs run as under an agent that is root.
type jobUser struct {
	name, home string
	ids        syscall.Credential
}

// findJobUser returns nil when jobs run as the agent's own user.
func findJobUser(name string, log *slog.Logger) (*jobUser, error) {
	if name == "" {
		return nil, nil
	}
	if os.Geteuid() != 0 {
		log.Warn("jobs run as the agent's own user, because only root can run them as another", "user", name)
		return nil, nil
	}
	lookup := user.Lookup
	if _, err := strconv.Atoi(name); err == nil {
		lookup = user.LookupId
	}
	account, err := lookup(name)
	if err != nil {
		return nil, events.Errorf(events.CodeInvalid, "finding the user %q, to run jobs as: %v", name, err)
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("finding the groups of the user %q: %w", name, err)
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("reading the IDs of the user %q: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	return &jobUser{account.Username, account.HomeDir, syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}
