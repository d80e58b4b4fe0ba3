package input

import (
	"path/filepath"
	"reflect"
	"strings"
)

// DecodeFile reads a YAML or JSON file into the struct that into points to.
// What the file leaves out stays as it is.
//
// Keys are the fields' JSON names, also those of embedded structs. An embedded
// events.JobSpec brings the job keys, read and checked as in a job file. An
// int field with the JSON name "line" is no key: it is set to the line where
// its struct starts. A field of type [Overlay] takes part of a configuration.
func DecodeFile(path string, into any) error {
	d, root, err := openDocument(path)
	if err != nil {
		return err
	}
	v := reflect.ValueOf(into).Elem()
	return d.value(withoutAnchors(root, v.Type()), v)
}

// openDocument parses a file that holds at most one document.
func openDocument(path string) (*decoder, *node, error) {
	d := &decoder{source: source(path), local: true, folder: filepath.Dir(path)}
	data, err := d.open(maxYAMLBytes)
	if err != nil {
		return nil, nil, err
	}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		root, err := d.parseJSON(data, 1)
		return d, &root, err
	}
	documents, err := d.parseYAML(data)
	switch {
	case err != nil:
		return nil, nil, err
	case len(documents) > 1:
		return nil, nil, d.invalid(documents[1].line, "a second YAML document starts here, and this file takes one")
	case len(documents) == 0:
		return d, new(node), nil
	}
	return d, &documents[0], nil
}

// withoutAnchors drops the keys of root that t lacks and that are only there to be referred to.
func withoutAnchors(root *node, t reflect.Type) *node {
	if root.kind != kindMap || t.Kind() != reflect.Struct {
		return root
	}
	kept := node{kind: kindMap, line: root.line}
	for key, value := range root.pairs {
		if _, known := layoutOf(t).fields[key.text]; known || !holdsAnchors(key, value) {
			kept.kids = append(kept.kids, *key, *value)
		}
	}
	return &kept
}
