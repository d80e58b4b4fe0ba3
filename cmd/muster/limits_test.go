package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/muster/muster/events"
)

// memoryCap is what a process may take to refuse something, even under the race detector, which
// cannot run under a resource limit.
const memoryCap = 768 * events.MiB

// wantSmall checks the peak memory of a process that has ended.
func (p *process) wantSmall() {
	p.w.t.Helper()
	var own syscall.Rusage
	p.w.check(syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	used := p.cmd.ProcessState.SysUsage().(*syscall.Rusage)
	peak := events.Bytes(used.Maxrss)
	if runtime.GOOS == "linux" {
		peak *= events.KiB
	}
	// Linux starts a child's peak at its parent's.
	if peak > memoryCap && used.Maxrss > own.Maxrss {
		p.w.t.Errorf("%.60q took %v of memory", p.cmd.Args[1:], peak)
	}
}

// overLimit is a submission that passes a limit, as a file and as a request, and what its refusal says.
type overLimit struct{ file, text, says string }

func jsonOverLimits() []overLimit {
	x := func(n int) string { return strings.Repeat("x", n) }
	return []overLimit{
		{"command.json", `{"command":["` + x(events.MaxCommandBytes) + `"]}`, "command: 1048577 bytes long, and the limit is 1048576"},
		{"script.json", `{"script":"#!` + x(events.MaxScriptBytes-1) + `"}`, "script: 4194305 bytes long, and the limit is 4194304"},
		{"env.json", `{"command":"true","env":{"A":"` + x(events.MaxEnvBytes) + `"}}`, "env: 1048579 bytes long, and the limit is 1048576"},
		{"array.json", `{"command":"true","array":"0-5000000"}`, "more than 5000000 jobs"},
		{"arrays.json", `[{"command":"true","array":"1-5000000"},{"command":"true"}]`, "more than 5000000 jobs"},
		{"text.json", `{"command":"` + x(1000) + `","array":"1-5000000"}`, "text passes 2GiB"},
		{"deep.json", strings.Repeat("[", 1e6), "nested more than 32 deep"},
	}
}

func TestTheCommandRefusesWhatPassesALimit(t *testing.T) {
	w := newWorld(t)
	w.serve("driver: none\n")
	laughs := "a0: &a0 [x, x]\n"
	for n := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", n+1, n)
	}
	cases := append(jsonOverLimits(), []overLimit{
		{"deep.yaml", strings.Repeat("- ", 20_000), "nested more than 32 deep"},
		{"laughs.yaml", laughs, "more than 20000000 values"},
		{"dense.yaml", "[" + strings.Repeat("x,", 6e6) + "x]", "use an array, or the jsonl format"},
		{"list.json", "[" + strings.Repeat("0,", events.MaxJobsPerSubmission) + "0]", "more than 5000000 entries"},
	}...)
	if *soak {
		cases = append(cases, overLimit{"aliases.yaml", "- &job {command: " + strings.Repeat("x", 1e6) + "}\n" + strings.Repeat("- *job\n", 1e5), "more than 1GiB"})
	}
	refuse := func(says string, args ...string) {
		t.Helper()
		p := w.exits(2, append([]string{"submit"}, args...)...)
		contains(t, p.stderr.String(), says)
		p.wantSmall()
	}
	for _, c := range cases {
		refuse(c.says, "-f", w.write(c.file, c.text))
	}
	for file, limit := range map[string]events.Bytes{"huge.yaml": 64 * events.MiB, "huge.txt": 512 * events.MiB} {
		w.check(os.Truncate(w.path(w.write(file, "")), int64(limit)+1))
		refuse(fmt.Sprint("larger than ", limit), "-f", file)
	}
	equal(t, "the next ID", w.submit("true"), "1")
}

func TestTheAPIRefusesWhatPassesALimit(t *testing.T) {
	w := newWorld(t)
	d := w.serve("driver: local\nmax_instances: 1\n")
	conn := w.plainConn()
	request := func(verb events.Verb, body []byte, header nats.Header) *nats.Msg {
		t.Helper()
		reply, err := conn.RequestMsg(&nats.Msg{Subject: verb.Subject(), Data: body, Header: header}, patience)
		w.check(err)
		return reply
	}
	wantRefusal := func(reply *nats.Msg, says string) {
		t.Helper()
		equal(t, says, reply.Header.Get(micro.ErrorCodeHeader), string(events.CodeTooLarge))
		contains(t, reply.Header.Get(micro.ErrorHeader), says)
	}
	for _, c := range jsonOverLimits() {
		wantRefusal(request(events.VerbSubmit, []byte(c.text), nil), c.says)
	}
	long, simple := strings.Repeat("x", events.MaxScriptBytes), events.Command{"true"}
	for says, submission := range map[string]events.Submission{
		"command: ":                   {Jobs: []events.JobSpec{{Command: events.Command{long}}}},
		"script: ":                    {Jobs: []events.JobSpec{{Script: "#!" + long}}},
		"env: ":                       {Jobs: []events.JobSpec{{Command: simple, Env: map[string]string{"A": long}}}},
		"the submitter's environment": {Jobs: []events.JobSpec{{Command: simple}}, Environ: []string{"A=" + long}},
	} {
		body, err := events.Marshal(submission)
		w.check(err)
		wantRefusal(request(events.VerbSubmit, body, nil), says)
	}
	_, err := conn.Request(events.VerbSubmit.Subject(), make([]byte, events.MaxMessageBytes+1), patience)
	equal(t, "one message past the bus's limit", fmt.Sprint(err), nats.ErrMaxPayload.Error())

	// Each of these is a few kilobytes as it is uploaded. Frames that follow each other unpack as one text.
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	w.check(err)
	pack := func(start string, fill byte, mebibytes int) []byte {
		return append(packer.EncodeAll([]byte(start), nil), bytes.Repeat(packer.EncodeAll(bytes.Repeat([]byte{fill}, 1<<20), nil), mebibytes)...)
	}
	uploads := map[string][]byte{
		"more than 5000000 jobs": pack("\x81\xa4jobs\xdd\x00\x50\x00\x00", 0x80, 5),
		"of one job":             pack("\x81\xa4jobs\x91\x81\xa5items\xdd\x00\x70\x00\x00", 0xa0, 7),
	}
	if *soak {
		uploads["more than 1GiB"] = pack("\x81", 0, 1024)
	}
	for says, packed := range uploads {
		part, err := json.Marshal(events.Part{Data: packed})
		w.check(err)
		header := nats.Header{events.RequestHeader: {says}, events.UploadHeader: {fmt.Sprint(len(packed))}}
		equal(t, "the upload's answer", string(request(events.VerbUpload, part, header).Data), "{}")
		wantRefusal(request(events.VerbSubmit, []byte("{}"), header), says)
	}

	equal(t, "jobs", w.status().Counts, events.Counts{})
	w.halt()
	d.wantSmall()
}

func TestJobsAtTheLimitsRunAndOutputPastItsLimitIsCut(t *testing.T) {
	w := newWorld(t)
	w.serve(fourSlots + "output: {per_job: 64K}\n")
	script := "#!/bin/sh\necho whole; exit\n"
	script += strings.Repeat("#", events.MaxScriptBytes-len(script))
	equal(t, "the largest script's output", w.muster("run", "-f", w.write("script", script)), "whole\n")
	word := strings.Repeat("é", 500_000)
	w.muster("run", "-f", w.write("line.txt", `echo "$0" $# '`+word+`' > echoed`))
	equal(t, "a long line arrives whole", w.read("echoed") == "sh 0 "+word+"\n", true)

	id := w.submit("-c", "yes | head -c 20000000; echo done >&2")
	w.muster("wait", id)
	logs := w.exits(0, "logs", id)
	equal(t, "its stdout", logs.stdout.String(), strings.Repeat("y\n", 32<<10)+"\n[muster: output cut here, at the limit of 64KiB]\n")
	equal(t, "the other stream", logs.stderr.String(), "done\n")
}
