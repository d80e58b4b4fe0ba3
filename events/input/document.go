package input

import (
	"errors"
	"reflect"
	"strings"

	"github.com/muster/muster/events"
)

func (r *jobReader) scanYAML(data []byte) error {
	documents, err := r.parseYAML(data)
	for i := 0; err == nil && i < len(documents); i++ {
		err = r.document(&documents[i])
	}
	return err
}

// document reads one job, a list, or a map with a list under "jobs".
func (r *jobReader) document(n *node) error {
	if _, jobs := n.lookup("jobs"); jobs != nil {
		if err := r.besideJobs(n); err != nil {
			return err
		}
		if jobs.kind != kindList && jobs.kind != kindNull {
			r.enter("jobs")
			return r.expected("a list of jobs", jobs)
		}
		n = jobs
	} else if n.kind != kindList {
		// An unknown key that holds a list of maps is a misspelling of "jobs".
		for key, value := range n.pairs {
			if _, known := layoutOf(reflect.TypeFor[events.JobSpec]()).fields[key.text]; !known && value.kind == kindList &&
				len(value.kids) > 0 && value.kids[0].kind == kindMap {
				return r.fail(key.line, unknownKey(key.text, []string{"jobs"}))
			}
		}
		return r.job(n)
	}
	for i := range n.kids {
		if err := r.job(&n.kids[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *jobReader) besideJobs(n *node) (err error) {
	for key, value := range n.pairs {
		r.enter(key.text)
		switch {
		case key.text == "jobs", holdsAnchors(key, value):
		case r.head != nil && key.text == "dir":
			err = r.value(value, reflect.ValueOf(&r.head.Dir).Elem())
		case r.head != nil && key.text == "environ":
			err = r.value(value, reflect.ValueOf(&r.head.Environ).Elem())
		default:
			err = r.fail(key.line, errors.New(`unknown key beside "jobs": give it in each job, as a flag, or through a YAML anchor`))
		}
		if err != nil {
			return err
		}
		r.leave()
	}
	return nil
}

// holdsAnchors reports whether a top-level key is only there to be referred to.
func holdsAnchors(key, value *node) bool {
	return value.anchored || strings.HasPrefix(key.text, "x-") || strings.HasPrefix(key.text, ".")
}

func (r *jobReader) job(n *node) error {
	if n.kind != kindMap {
		return r.expected(`a job, with keys such as "command"`, n)
	}
	job := new(events.JobSpec)
	if err := r.structure(n, reflect.ValueOf(job).Elem()); err != nil {
		return err
	}
	return r.emit(job)
}
