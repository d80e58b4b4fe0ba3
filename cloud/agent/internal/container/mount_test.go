package container

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMountsAreHeldToThePolicyWhereverLinksLead(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err = errors.Join(err,
		os.MkdirAll(root+"/data/sub", 0o755), os.MkdirAll(root+"/data/state/output", 0o755), os.Mkdir(root+"/database", 0o755),
		os.Mkdir(root+"/data/a:b", 0o755), os.Symlink("a:b", root+"/data/colon"),
		os.Symlink("../database", root+"/data/out"), os.Symlink("data", root+"/alias"),
	); err != nil {
		t.Fatal(err)
	}
	policy := MountPolicy{Allowed: []string{root + "/alias"}, Private: root + "/alias/state"}
	for written, want := range map[string]string{
		"/data/sub:/x":             "",
		"/alias/sub:/x:ro":         "",
		"/data/out/../data/sub:/x": "",
		"/database:/x":             "allows mounts only",
		"/data/out:/x":             "allows mounts only",
		"/data/../database:/x":     "allows mounts only",
		"/data/colon:/x":           "colon",
		"/absent:/x":               "allows mounts only",
		"/alias/absent:/x":         "does not exist",
		"/data:/x":                 "state folder",
		"/data/state/output:/x":    "state folder",
		"/data/sub":                "SRC:DST",
		"/data/sub:x":              "SRC:DST",
		"/data/sub:/x:rshared":     "SRC:DST",
	} {
		mounts, err := policy.Resolve([]string{root + written})
		if want != "" {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want an error with %q", written, err, want)
			}
		} else if err != nil || mounts[0] != (Mount{root + "/data/sub", "/x", strings.HasSuffix(written, ":ro")}) {
			t.Errorf("%s: got %v, %v", written, mounts, err)
		}
	}
}
