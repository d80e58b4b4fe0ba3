package plan

import (
	"bytes"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

func TestEachJobGetsItsFolderAndEnvironment(t *testing.T) {
	environ := list("TOKEN=secret")
	cli, raw := events.Submission{Dir: "/home/ada", Environ: environ}, events.Submission{}
	local := spec{InheritEnv: new(true)}
	for name, c := range map[string]struct {
		from          events.Submission
		defaults, job spec
		want          wire.Setup
	}{
		"local":            {cli, local, spec{}, wire.Setup{Dir: "/home/ada", Inherit: true, Environ: environ}},
		"cloud":            {cli, spec{}, spec{}, wire.Setup{Dir: "/home/ada"}},
		"raw API":          {raw, local, spec{}, wire.Setup{Dir: events.Scratch}},
		"not inheriting":   {cli, local, spec{InheritEnv: new(false), Dir: "../bo"}, wire.Setup{Dir: "/home/bo"}},
		"default folder":   {cli, spec{Dir: events.Scratch}, spec{}, wire.Setup{Dir: events.Scratch}},
		"own folder":       {cli, spec{Dir: events.Scratch}, spec{Dir: "./scratch"}, wire.Setup{Dir: "/home/ada/scratch"}},
		"container's only": {raw, spec{Mounts: list("/a:/a"), Network: "none"}, spec{}, wire.Setup{Dir: events.Scratch}},
		"env on top": {raw, spec{Env: map[string]string{"A": "1", "B": "1"}}, spec{Env: map[string]string{"B": "2"}},
			wire.Setup{Dir: events.Scratch, Env: map[string]string{"A": "1", "B": "2"}}},
		"container": {cli, local, spec{Image: "debian", InheritEnv: new(true), Mounts: list(".:/w:rw", "/ref:/ref:ro"), Network: "none"},
			wire.Setup{Image: "debian", Mounts: list("/home/ada:/w", "/ref:/ref:ro"), Network: "none"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.job.Command = anyCommand.Command
			c.from.Jobs = []spec{c.job}
			_, setups, err := New(&c.from, c.defaults)
			if err != nil {
				t.Fatal(err)
			}
			data, _ := setups.Encode()
			if setups, err = DecodeSetups(data); err != nil {
				t.Fatal(err)
			}
			equal(t, setups.Get(0), c.want)
			equal(t, bytes.Contains(data, []byte("secret")), c.want.Inherit)
			equal(t, setups.Get(1).Error.Code, events.CodeNotFound)
		})
	}
}

func TestPrivatePartsAreStoredOnceAndOutsideThePlan(t *testing.T) {
	sub := &events.Submission{Environ: list("TOKEN=inherited")}
	for i := range 100 {
		sub.Jobs = append(sub.Jobs, spec{Script: "#!script", Env: map[string]string{"K": list("even", "odd")[i%2]}})
	}
	p, setups, err := New(sub, spec{InheritEnv: new(true)})
	if err != nil {
		t.Fatal(err)
	}
	public, _ := p.Encode()
	private, _ := setups.Encode()
	for text, want := range map[string]int{"inherited": 1, "even": 1, "#!script": 2} {
		equal(t, []int{bytes.Count(public, []byte(text)), bytes.Count(private, []byte(text))}, []int{0, want})
	}
	equal(t, setups.Get(p.Bind(1, nil).Job(99).Setup).Env["K"], "odd")
}

func TestABadEnvironmentMattersOnlyWhenInherited(t *testing.T) {
	for pair, want := range map[string]events.Code{"A=\x00": events.CodeInvalid, strings.Repeat("A", events.MaxEnvBytes): events.CodeTooLarge} {
		sub := &events.Submission{Jobs: []spec{anyCommand}, Environ: list(pair)}
		_, _, inherited := New(sub, spec{InheritEnv: new(true)})
		if _, _, ignored := New(sub, spec{}); ignored != nil || events.CodeOf(inherited) != want {
			t.Errorf("got %v and %v", ignored, inherited)
		}
	}
}
