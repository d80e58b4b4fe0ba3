package plan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// Setups is the distinct setups of a submission's jobs. It is safe for concurrent use.
type Setups struct{ stored setupTables }

type setupTables struct {
	// Environ is the submitter's, if any setup inherits it.
	Environ []string `json:"environ,omitempty"`
	// Records holds each setup as msgpack.
	Records pool `json:"records"`
}

// setup is a wire.Setup as it is stored, so that the protocol is free to change.
type setup struct {
	Inherit bool              `json:"inherit,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	Script  string            `json:"script,omitempty"`
	Image   string            `json:"image,omitempty"`
	Mounts  []string          `json:"mounts,omitempty"`
	Network string            `json:"network,omitempty"`
}

// Get returns the setup that a JobAdded's Setup names. For one that is not
// there, only Error is set. Environ is shared, and must not be changed.
func (s *Setups) Get(index int) wire.Setup {
	var one setup
	if index < 0 || index >= s.stored.Records.len() {
		return wire.Setup{Error: &events.Error{Code: events.CodeNotFound, Message: "the submission has no such setup"}}
	}
	if err := events.Unmarshal(s.stored.Records.at(index), &one); err != nil {
		return wire.Setup{Error: &events.Error{Code: events.CodeInternal, Message: "reading a stored setup: " + err.Error()}}
	}
	found := wire.Setup{Inherit: one.Inherit, Env: one.Env, Dir: one.Dir, Script: one.Script, Image: one.Image, Mounts: one.Mounts, Network: one.Network}
	if one.Inherit {
		found.Environ = s.stored.Environ
	}
	return found
}

type setupBuilder struct {
	// dir and environ are the submitter's.
	dir       string
	environ   []string
	inherited bool

	records pool
	index   map[string]int
	// last is the latest job's setup before its paths were resolved.
	last      setup
	lastIndex int
}

func (b *setupBuilder) intern(spec *events.JobSpec) (index int, key string, err error) {
	s := setup{Env: spec.Env, Dir: spec.Dir, Script: spec.Script, Image: spec.Image}
	if spec.Image != "" {
		s.Mounts, s.Network = spec.Mounts, spec.Network
	} else {
		// A request that brings no environment gets the agent's, not an empty one.
		s.Inherit = valueOr(spec.InheritEnv, false) && len(b.environ) > 0
	}
	if b.records.len() > 0 && s.equal(&b.last) {
		return b.lastIndex, "", nil
	}
	s.Env, s.Mounts = maps.Clone(s.Env), slices.Clone(s.Mounts)
	b.last = s
	if s.Inherit && !b.inherited {
		if err := checkEnviron(b.environ); err != nil {
			return 0, "inherit_env", err
		}
		b.inherited = true
	}
	resolved, key, err := b.resolve(s)
	if err != nil {
		return 0, key, err
	}
	encoded, err := events.Marshal(&resolved)
	if err != nil {
		return 0, "", err
	}
	index, known := b.index[string(encoded)]
	if !known {
		index = b.records.len()
		record := string(encoded)
		b.records.add(record)
		if len(b.index) < rememberedSetups {
			b.index[record] = index
		}
	}
	b.lastIndex = index
	return index, "", nil
}

// rememberedSetups bounds the index when every job has a setup of its own.
const rememberedSetups = 1 << 16

func (s *setup) equal(o *setup) bool {
	return s.Inherit == o.Inherit && s.Dir == o.Dir && s.Script == o.Script && s.Image == o.Image && s.Network == o.Network &&
		slices.Equal(s.Mounts, o.Mounts) && maps.Equal(s.Env, o.Env)
}

// resolve makes the paths of s absolute.
func (b *setupBuilder) resolve(s setup) (resolved setup, key string, err error) {
	switch {
	case s.Dir == events.Scratch, s.Dir == "" && s.Image != "":
	case s.Dir == "" && b.dir == "":
		s.Dir = events.Scratch
	default:
		if s.Dir, err = b.absolute(s.Dir); err != nil {
			return s, "dir", err
		}
	}
	given := s.Mounts
	s.Mounts = nil
	for _, mount := range given {
		source, rest, _ := strings.Cut(mount, ":")
		if source, err = b.absolute(source); err != nil {
			return s, "mounts", err
		}
		if strings.Contains(source, ":") {
			return s, "mounts", invalid("%s cannot be mounted: its path has a colon", quote(source))
		}
		s.Mounts = append(s.Mounts, source+":"+strings.TrimSuffix(rest, ":rw"))
	}
	return s, "", nil
}

func (b *setupBuilder) absolute(name string) (string, error) {
	switch {
	case path.IsAbs(name):
		return name, nil
	case name == "~" || strings.HasPrefix(name, "~/"):
		return "", invalid("%s: ~ is not expanded here, so give the whole path", quote(name))
	case b.dir == "":
		return "", invalid("%s is relative, and the request names no folder to start from: give an absolute path", quote(name))
	case !path.IsAbs(b.dir) || len(b.dir) > events.MaxPathBytes || strings.IndexByte(b.dir, 0) >= 0:
		return "", invalid("the submitter's folder %s is not an absolute path", quote(b.dir))
	}
	return path.Join(b.dir, name), nil
}

func checkEnviron(environ []string) error {
	if size := weigh(environ); size > events.MaxEnvBytes {
		return tooLarge("the submitter's environment is %d bytes, and the limit is %d", size, events.MaxEnvBytes)
	}
	if slices.ContainsFunc(environ, func(pair string) bool { return strings.IndexByte(pair, 0) >= 0 }) {
		return invalid("the submitter's environment holds a NUL byte")
	}
	return nil
}

func (b *setupBuilder) finish() *Setups {
	s := &Setups{setupTables{Records: b.records}}
	if b.inherited {
		s.stored.Environ = slices.Clone(b.environ)
	}
	return s
}

func quote(text string) string { return `"` + events.Printable(text, shownBytes) + `"` }
