package plan

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/input"
)

// examples writes each YAML block of a page to a file.
func examples(t *testing.T, page string) (paths []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
		path := filepath.Join(t.TempDir(), "example.yaml")
		if err := os.WriteFile(path, block[1], 0o644); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return paths
}

func TestTheManualsJobFilesArePlannedUnderItsConfiguration(t *testing.T) {
	config, err := input.ReadConfig(examples(t, "configuration.md")[0])
	if err != nil {
		t.Fatal(err)
	}
	var last []string
	for _, path := range examples(t, "jobs.md") {
		jobs, err := input.ReadJobs(input.File{Path: path})
		if err != nil {
			t.Fatal(err)
		}
		p, _, err := New(&events.Submission{Jobs: jobs}, config.JobDefaults)
		if err != nil {
			t.Fatal(err)
		}
		all := sketch(p.Bind(1, nil))
		last = append(last, all[len(all)-1])
	}
	equal(t, last, list("2 count after 1", "2 [2]two words.log", "22 tidy any 21"))
}
