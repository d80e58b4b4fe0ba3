package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	w := newWorld(t)
	_, listing, _ := strings.Cut(w.muster("--help"), "Run jobs:")
	commands := regexp.MustCompile(`(?m)^  ([a-z][a-z-]+) `).FindAllStringSubmatch(listing, -1)
	if len(commands) == 0 {
		t.Fatalf("no commands in:\n%s", listing)
	}
	for _, match := range commands {
		if name := match[1]; name != "help" && name != "completion" {
			contains(t, w.muster(name, "--help"), "Examples:", "muster "+name)
		}
	}
}
