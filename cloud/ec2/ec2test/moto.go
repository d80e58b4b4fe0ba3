// Package ec2test stands in for EC2 in tests. It owns a moto server, a loopback
// proxy in front of it that injects faults, and namespaces that run user data.
package ec2test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// missing skips a test that lacks an outside part, or fails it in CI.
func missing(t testing.TB, part string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", part)
	}
	t.Skipf("this test needs %s", part)
}

// lifeline is moto's input. It closes when the test binary exits, and moto is then stopped.
var lifeline io.Closer

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

// moto returns the URL of the test binary's one server, which is slow to start.
var moto = sync.OnceValues(func() (string, error) {
	server := exec.Command("sh", "-c", `exec 3<&0; { read -r _ <&3; kill $$; } >/dev/null 2>&1 & exec moto_server -H 127.0.0.1 -p 0`)
	server.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	var err error
	if lifeline, err = server.StdinPipe(); err != nil {
		return "", err
	}
	log, err := server.StderrPipe()
	if err != nil {
		return "", err
	}
	if err := server.Start(); err != nil {
		return "", err
	}
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return match[1], nil
		}
	}
	return "", errors.Join(fmt.Errorf("moto_server did not start:\n%s", said.String()), lifeline.Close(), server.Wait())
})
