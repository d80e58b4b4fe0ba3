package bus

import (
	"fmt"
	"slices"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/muster/muster/events"
)

// oldestVersion is the major and minor version of the oldest server that Muster runs on.
var oldestVersion = []int{2, 15}

// report is what a server says of itself. Only the system account gets Data.Config.
type report struct {
	Server server.ServerInfo `json:"server"`
	Data   struct {
		Config *server.JetStreamConfig `json:"config"`
	} `json:"data"`
}

// inspect refuses a cluster with a server that is too old, and warns about the
// settings that weaken Muster's guarantees.
func (b *Bus) inspect(c *cluster) error {
	reports := c.reports()
	var unknown []string
	for _, r := range reports {
		version := make([]int, len(oldestVersion))
		if _, err := fmt.Sscanf(r.Server.Version, "%d.%d", &version[0], &version[1]); err != nil || slices.Compare(version, oldestVersion) < 0 {
			return events.Errorf(events.CodeConflict, "NATS server %s is version %s: Muster needs %d.%d or later",
				r.Server.Name, r.Server.Version, oldestVersion[0], oldestVersion[1])
		}
		switch config := r.Data.Config; {
		case config == nil:
			unknown = append(unknown, r.Server.Name)
		case config.StoreDir != "" && !config.SyncAlways:
			b.log.Warn("this NATS server does not fsync before it acknowledges, so a power cut can lose acknowledged jobs: set sync_interval: always",
				"server", r.Server.Name)
		}
	}
	if len(unknown) > 0 {
		slices.Sort(unknown)
		b.log.Warn("cannot confirm that these NATS servers fsync before they acknowledge; by default they do not: set sync_interval: always",
			"servers", unknown)
	}
	if limit := c.conn.MaxPayload(); limit < events.MaxMessageBytes {
		b.log.Warn("the NATS cluster's max_payload also bounds one job's command, script and environment together: set max_payload: 8MB",
			"max_payload", events.Bytes(limit))
	}
	if b.unchecked {
		b.log.Warn("the NATS cluster does not check Muster's credentials: whoever can connect to it is an anonymous admin, and can write to the log")
	}
	return nil
}

// reports asks every server, by the best means that the dispatcher's login allows.
func (c *cluster) reports() []report {
	conn, subject := c.conn, "$SYS.REQ.ACCOUNT.PING.CONNZ"
	if c.system != nil {
		conn, subject = c.system, "$SYS.REQ.SERVER.PING.JSZ"
	}
	// A login may be kept from asking at all. Its own server is known even then.
	reports, _ := gather[report](conn, subject, []byte(`{"limit":1}`))
	own := server.ServerInfo{Name: c.conn.ConnectedServerName(), Version: c.conn.ConnectedServerVersion()}
	if own.Version != "" && !slices.ContainsFunc(reports, func(r report) bool { return r.Server.Name == own.Name }) {
		reports = append(reports, report{Server: own})
	}
	return reports
}
