package bus

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/events"
)

func TestAnyNameIsOneSubjectTokenAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a.*> \r\n~+:%2E"))))
		p := principal{kindSupervisor, text.Draw(t, "name"), text.Draw(t, "serial"), text.Draw(t, "scope"), text.Draw(t, "narrow")}
		if got, err := parsePrincipal(p.String()); err != nil || got != p || strings.ContainsAny(p.String(), ".*> \t\r\n:") {
			t.Fatalf("%#v is written %q and read as %#v, %v", p, p, got, err)
		}
	})
}

// Credentials are kept for years, so their form and signature must not change.
func TestCredentialsArePinned(t *testing.T) {
	b := &Bus{key: make(key, keyBytes)}
	const want = "muster1:supervisor~ada%2El~41~7:wE4W9Wr3SVcRYXMI5X71jpw6M17M51p9nP6jZCETXs0:"
	if got := b.SupervisorCredential(7, 41, "ada.l"); got != want {
		t.Errorf("got %s", got)
	}
}

func TestRolesIncludeThoseBelow(t *testing.T) {
	for role, want := range map[Role]string{Reader: "reader", Submitter: "reader submitter", Admin: "reader submitter admin", Agent: "agent", "": ""} {
		var got []string
		for _, needed := range []Role{Reader, Submitter, Admin, Agent} {
			if (Identity{Role: role}).Require(needed) == nil {
				got = append(got, string(needed))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q includes %q, want %q", role, got, want)
		}
	}
}

func TestBadGrantsAreRefused(t *testing.T) {
	for g, want := range map[Grant]string{
		{Name: "", Role: Reader}:                      "credential name",
		{Name: "a b", Role: Reader}:                   "credential name",
		{Name: strings.Repeat("a", 65), Role: Reader}: "credential name",
		{Name: "a", Role: "supervisor"}:               "role",
		{Name: "a"}:                                   "role",
		{Name: "a", Role: Admin, Host: "lab1"}:        "only a credential with the role agent",
		{Name: "a", Role: Agent, Host: "i-1"}:         "kept for instances",
	} {
		wantCode(t, g.Check(), events.CodeInvalid, want)
	}
}

func FuzzCredential(f *testing.F) {
	b := &Bus{key: make(key, keyBytes)}
	genuine := map[string]bool{}
	for _, line := range []string{b.InstanceCredential("i-1"), b.SupervisorCredential(1, 2, "a b"), b.OwnerCredential()} {
		genuine[must(parseCredential(line)).user()] = true
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		c, err := parseCredential(line)
		if err != nil {
			return
		}
		if strings.ContainsAny(c.user(), ".*> \t\r\n") {
			t.Errorf("%q is not one subject token", c.principal)
		}
		if _, err := b.authenticate(c.principal, c.signature); err == nil && !genuine[c.user()] {
			t.Errorf("%q was accepted", line)
		}
	})
}
