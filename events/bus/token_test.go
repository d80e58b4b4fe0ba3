package bus

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

func testTokens(t *testing.T, f *fixture) {
	ctx, dir := bounded(t), t.TempDir()
	target := Target{Server: f.URL(), Credential: f.InstanceToken("i-30"), Instance: "i-30"}
	holder := dial(t, target)
	holder.mayNotPublish(wire.ReportSubject("i-30"), wire.SetupSubject("i-30"), api)
	holder.mayNotSubscribe(wire.PokeSubject("i-30"), events.SubjectPrefix+">")
	wantCode(t, second(f.Verify(target.Credential)), events.CodeDenied, "needs the role reader")

	line := must(Redeem(ctx, target, dir))
	dial(t, f.target(line)).wantIdentity(wire.ReportSubject("i-30"), Identity{Name: "i-30", Role: Agent, Instance: "i-30"})
	wantCode(t, second(Redeem(ctx, target, t.TempDir())), events.CodeDenied, "has been used")

	// After a lost reply the agent has its nonce and nothing else.
	check(t, os.Remove(must(filepath.Glob(filepath.Join(dir, "*.credential")))[0]))
	if again := must(Redeem(ctx, target, dir)); again != line {
		t.Error("asking again with the same nonce gave another credential")
	}
	if kept := must(Redeem(ctx, Target{Server: freeAddress(), Credential: target.Credential}, dir)); kept != line {
		t.Error("a restarted agent did not find its credential without the bus")
	}
	if same := must(Redeem(ctx, f.target(line), dir)); same != line {
		t.Error("a credential that is no token was changed")
	}

	f.ended.Store(events.InstanceID("i-30"), true)
	check(t, f.sweep())
	if all, _ := f.registry.cached(); len(all.Redeemed) != 0 {
		t.Errorf("tokens of gone instances are remembered: %v", all.Redeemed)
	}
	wantCode(t, second(Redeem(ctx, target, t.TempDir())), events.CodeDenied, "refused")
}

func TestUsedTokensAndRevocationsOutlastARestart(t *testing.T) {
	t.Parallel()
	ctx, f := bounded(t), open(t, Options{})
	data, token := f.opts.Data, f.InstanceToken("i-1")
	kept, revoked := f.grant(Grant{Name: "kept", Role: Reader}), f.grant(Grant{Name: "revoked", Role: Reader})
	must(Redeem(ctx, Target{Data: data, Credential: token}, t.TempDir()))
	check(t, Revoke(ctx, dial(t, Target{Data: data}).Conn, "revoked"))
	join := must(f.JoinCommand(ctx))
	address := f.endpoint.Address
	f.Close()

	f = open(t, Options{Data: data, Listen: address})
	dial(t, f.target(kept)).wantIdentity(api, Identity{Name: "kept", Role: Reader})
	wantCode(t, second(Connect(ctx, f.target(revoked))), events.CodeDenied, "refused")
	wantCode(t, second(Redeem(ctx, f.target(token), t.TempDir())), events.CodeDenied, "has been used")
	if again := must(f.JoinCommand(ctx)); again != join {
		t.Errorf("the join command changed from %q to %q", join, again)
	}
}
