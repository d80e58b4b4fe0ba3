package input

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/events"
)

// Snakemake returns what the "# properties = {...}" line of a Snakemake job
// script asks for: the rule or group as the name, threads as CPUs, and memory,
// disk and GPUs from its resources. It returns nothing for a script without
// that line, and skips a resource that Snakemake has not worked out yet.
func Snakemake(script string) (spec events.JobSpec, err error) {
	for number, line := range lines(script) {
		text, found := strings.CutPrefix(line, "# properties = {")
		if !found {
			continue
		}
		var job properties
		if err := json.Unmarshal([]byte("{"+nonFinite.ReplaceAllString(text, "${1}null")), &job); err != nil {
			return spec, source("").invalid(number, "properties: not as Snakemake writes them: %v", err)
		}
		spec = job.spec()
		if key, err := spec.Check(); err != nil {
			return events.JobSpec{}, source("").errorf(events.CodeOf(err), number, "properties: %s: %v", key, err)
		}
		break
	}
	return spec, nil
}

// nonFinite matches what Python writes for a rule's infinite parameters, which is not JSON.
var nonFinite = regexp.MustCompile(`([:,] |\[)(?:-?Infinity|NaN)\b`)

type properties struct {
	Rule      string            `json:"rule"`
	Group     string            `json:"groupid"`
	Threads   amount            `json:"threads"`
	Resources map[string]amount `json:"resources"`
}

// amount is 0 for a value that is no positive number, such as "<TBD>".
type amount float64

func (a *amount) UnmarshalJSON(data []byte) error {
	if n, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && n > 0 {
		// The cap is past every limit, and keeps the products below within range.
		*a = amount(min(n, 1e12))
	}
	return nil
}

func (p *properties) spec() events.JobSpec {
	spec := events.JobSpec{Name: p.Rule, Memory: p.size("mem"), Disk: p.size("disk")}
	if spec.Name == "" {
		spec.Name = p.Group
	}
	if p.Threads > 0 {
		spec.CPUs = new(events.CPUs(math.Ceil(float64(p.Threads) * float64(events.CPU))))
	}
	if gpus := max(p.Resources["gpu"], p.Resources["gpus"], p.Resources["nvidia_gpu"]); gpus > 0 {
		spec.GPUs = new(int(math.Ceil(float64(gpus))))
	}
	return spec
}

// size prefers the _mb resource, which is what rules give; Snakemake derives _mib from it.
func (p *properties) size(name string) *events.Bytes {
	for _, unit := range []string{"_mb", "_mib"} {
		if n := p.Resources[name+unit]; n > 0 {
			return new(events.Bytes(math.Ceil(float64(n))) * events.MiB)
		}
	}
	return nil
}
