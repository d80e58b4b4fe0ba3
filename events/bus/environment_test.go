package bus

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheNatsCLI(t *testing.T) {
	t.Parallel()
	f := open(t, Options{}).withLog()
	testCLI(t, f, Target{Data: f.opts.Data})
}

// natsShell returns what runs a script after the lines that muster env prints.
func natsShell(t *testing.T, target Target) func(script string) (string, error) {
	if _, err := exec.LookPath("nats"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the nats CLI is not on PATH")
	}
	var exports strings.Builder
	for _, v := range must(Environment(target, t.TempDir()+"/it's here")) {
		exports.WriteString(v.Export() + "\n")
	}
	home := t.TempDir()
	return func(script string) (string, error) {
		shell := exec.CommandContext(bounded(t), "sh", "-ec", exports.String()+script)
		shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "NATS_TIMEOUT=30s"}
		said, err := shell.CombinedOutput()
		return string(said), err
	}
}

func testCLI(t *testing.T, f *fixture, target Target) {
	run := natsShell(t, target)
	for script, want := range map[string]string{
		`nats req muster.api.submit '{}'`:          `"Role":"submitter"`,
		`nats stream info MUSTER`:                  "muster.commit.>",
		`nats stream ls --names`:                   "MUSTER_OUTPUT",
		`nats stream get MUSTER 2`:                 "muster.events.job.1.added",
		`nats sub --stream MUSTER --all --count 3`: "seq: 3",
		`nats --timeout 5s micro ls`:               "muster",
		`nats kv get MUSTER_META key --raw`:        "value",
		`nats consumer add MUSTER cli --pull --defaults >/dev/null
		 nats consumer next MUSTER cli --count 2 --ack >/dev/null
		 nats consumer ls MUSTER --names
		 nats consumer rm MUSTER cli -f`: "cli",
	} {
		if said, err := run(script); err != nil || !strings.Contains(said, want) {
			t.Errorf("%s: %v, and it said %q; want %q", script, err, said, want)
		}
	}
	before := f.commit("before")
	for _, script := range []string{`nats stream purge MUSTER -f`, `nats stream rm MUSTER -f`, `nats stream edit MUSTER --max-msgs 1 -f`} {
		if said, err := run(script); err == nil || !strings.Contains(said, "only the dispatcher") {
			t.Errorf("%s: %v, and it said %q", script, err, said)
		}
	}
	if said, _ := run(`nats pub muster.commit.job.1.added forged`); !strings.Contains(said, "Permissions Violation") || f.commit("after") != before+1 {
		t.Errorf("publishing to the log said %q", said)
	}
}
