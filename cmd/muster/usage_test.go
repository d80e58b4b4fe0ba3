package main

import (
	"os"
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

func TestWrongUsageExitsWith2BeforeAnythingStarts(t *testing.T) {
	w := newWorld(t)
	w.write("typo.yaml", "- command: echo fine\n- command: echo typo\n  memmory: 1G\n")
	w.write("config.yaml", "max_instancs: 2\n")
	for line, want := range map[string]string{
		"stauts":                           "status",
		"status --frobnicate":              "--frobnicate",
		"status seven":                     `"seven" is not a job ID`,
		"status 9-5":                       `"9-5"`,
		"status --state asleep":            "queued",
		"status --limit -1":                "--limit",
		"why":                              "which job",
		"why 0":                            `"0"`,
		"why 1 --at teatime":               "10m ago",
		"logs 1 --attempt 0":               "--attempt",
		"wait":                             "--all",
		"wait 1 --timeout 5":               "90s",
		"cancel":                           "--tag",
		"cancel --all 7":                   "--all",
		"cancel --tag=":                    "--tag is empty",
		"update 1":                         "--priority",
		"update 1 --priority -1":           "priority",
		"events --type job.exploded":       "job.added",
		"instances melt i-1":               "drain",
		"instances hold":                   "instance",
		"replay --digest nonsense":         "digest",
		"completion tcsh":                  "tcsh",
		"serve --listen nowhere":           "HOST:PORT",
		"serve --log-level loud":           "debug",
		"serve --config config.yaml":       "max_instances",
		"run --config config.yaml -- true": "max_instances",
		"run":                              "no jobs",
		"run typo.yaml":                    "-f typo.yaml",
		"retry 1 --halt":                   "--run",
		"run -f missing.txt":               "missing.txt",
		"run -f typo.yaml":                 "typo.yaml:3",
		"submit -f typo.yaml":              "memmory",
		"submit -f typo.yaml -- true":      "not both",
		"submit --memory 512 -- true":      "unit",
		"submit --array 5-1 -- true":       "array",
		"decode":                           "not a Muster event",
	} {
		p := w.start(strings.Fields(line)...)
		equal(t, "the status of "+line, p.wait(), 2)
		equal(t, "the stdout of "+line, p.stdout.String(), "")
		contains(t, p.stderr.String(), want)
	}
	contains(t, w.exits(2, "run", "echo a | wc").stderr.String(), "-c")
	equal(t, "a data folder was made", w.exists("data"), false)
}

func TestAnInvalidFileAddsNothing(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	for content, want := range map[string]string{
		"- command: echo fine\n- command: echo typo\n  memmory: 1G\n":                    "memmory",
		"- {name: a, command: x}\n- {name: b, command: x, after: [c]}\n":                 "c",
		"- {name: a, command: x, after: [b]}\n- {name: b, command: x, after: [a]}\n":     "cycle",
		"- {name: a, command: x}\n- {name: b, command: x, after_any: [a], after: [9]}\n": "9",
	} {
		contains(t, w.exits(2, "submit", "-f", w.write("jobs.yaml", content)).stderr.String(), want)
	}
	equal(t, "status", w.muster("status", "--json", "--limit", "0"), w.muster("replay", "--json"))
	contains(t, w.muster("status", "--json"), `"jobs":[]`)
}

func TestReadingAFolderWithNoLogSaysHowToBegin(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{"status", "events", "replay", "wait 1", "submit true"} {
		contains(t, w.exits(1, strings.Fields(line)...).stderr.String(), w.path("data"), "muster serve")
	}
	equal(t, "a data folder was made", w.exists("data"), false)
}

func TestTheShellCompletesCommandsAndWords(t *testing.T) {
	w := newWorld(t)
	contains(t, w.muster("completion", "bash"), "complete -o default")
	contains(t, w.muster("__complete", "rep"), "replay")
	contains(t, w.muster("__complete", "status", "--state", ""), "queued", "failed")
	equal(t, "jobs with no dispatcher", w.muster("__complete", "why", ""), ":36\n")
	w.serve(oneSlot)
	w.muster("run", "--name", "build", "true")
	contains(t, w.muster("__complete", "logs", ""), "1\tsucceeded: build\n")
	contains(t, w.muster("__complete", "instances", "drain", ""), "i-1\n")
}

func TestAClosedPipeIsNoFailure(t *testing.T) {
	w := newWorld(t)
	w.serve(oneSlot)
	w.exits(1, "run", "-c", "echo out; exit 1")
	for line, want := range map[string]int{
		"submit true": 0, "status": 0, "why 1": 0, "logs 1": 0, "events --follow": 0, "status --watch": 0, "instances": 0,
		"wait 1 --json": 1,
	} {
		reader, writer, err := os.Pipe()
		w.check(err)
		w.check(reader.Close())
		cmd := w.command("sh", "-c", "exec muster "+line+" >&3")
		cmd.ExtraFiles = []*os.File{writer}
		if stderr := w.spawn(cmd).exits(want).stderr.String(); strings.Contains(stderr, "pipe") {
			t.Errorf("%s complained: %s", line, stderr)
		}
		w.check(writer.Close())
	}
}
