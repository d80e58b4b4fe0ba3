package input

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parseYAML reads the documents of a YAML file, and leaves out empty ones.
func (s source) parseYAML(data []byte) ([]node, error) {
	if len(data) > int(maxYAMLBytes) {
		return nil, s.tooLarge(maxYAMLBytes)
	}
	if err := s.checkYAMLSize(data); err != nil {
		return nil, err
	}
	c := converter{source: s, anchors: map[*yaml.Node]*anchor{}, bangs: map[int]string{}}
	if bytes.Contains(data, []byte("! ")) {
		for number, line := range lines(string(data)) {
			if strings.Contains(line, "! ") {
				c.bangs[number] = line
			}
		}
	}
	var documents []node
	feed := &lineFeed{data: data}
	for parser := yaml.NewDecoder(feed); ; {
		var document yaml.Node
		if err := parser.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, s.syntaxError(feed, err)
		}
		n, err := c.convert(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if n.kind != kindNull {
			documents = append(documents, n)
		}
	}
}

// converter makes nodes of the parser's tree.
type converter struct {
	source
	anchors map[*yaml.Node]*anchor
	values  int
	// bangs holds the lines that may have a lone "!", which the parser drops without a trace.
	bangs map[int]string
}

// anchor is a value that aliases share, and how many values it holds.
type anchor struct {
	node
	values int
}

func (c *converter) convert(y *yaml.Node, depth int) (node, error) {
	before := c.values
	n, err := c.build(y, depth)
	if err != nil {
		return n, err
	}
	if c.values++; c.values > maxValues {
		return n, c.tooManyValues(y.Line)
	}
	if y.Anchor != "" {
		c.anchors[y] = &anchor{n, c.values - before}
		n.anchored = true
	}
	y.Content = nil // Lets a large tree be collected as it is converted.
	return n, nil
}

func (c *converter) build(y *yaml.Node, depth int) (node, error) {
	n := node{line: y.Line}
	if (y.Style&yaml.TaggedStyle != 0 && !plainTags[y.Tag]) || c.startsWithBang(y) {
		return n, c.invalid(y.Line, "YAML reads text that starts with ! as a tag: put it in quotes")
	}
	switch y.Kind {
	case yaml.AliasNode:
		target := c.anchors[y.Alias]
		if target == nil {
			return n, c.invalid(y.Line, "the alias %s is inside its own anchor", quote(y.Value))
		}
		c.values += target.values
		n = target.node
		n.line = y.Line
		return n, nil
	case yaml.ScalarNode:
		if n.text = y.Value; y.Tag != "!!null" {
			n.kind = kindScalar
		}
		return n, nil
	}
	if depth == maxDepth {
		return n, c.tooDeep(y.Line)
	}
	n.kind, n.kids = kindList, make([]node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if n.kids[i], err = c.convert(child, depth+1); err != nil {
			return n, err
		}
	}
	if y.Kind == yaml.MappingNode {
		n.kind = kindMap
		return n, c.finishMap(&n)
	}
	return n, nil
}

var plainTags = map[string]bool{"!!str": true, "!!int": true, "!!float": true, "!!bool": true, "!!null": true, "!!seq": true, "!!map": true, "!!merge": true}

func (c *converter) startsWithBang(y *yaml.Node) bool {
	line, suspect := c.bangs[y.Line]
	if !suspect || y.Kind != yaml.ScalarNode {
		return false
	}
	// Only a line's first few values are looked at, so that one long line costs no more than many short ones.
	const columns = 1000
	for column := 1; column < min(y.Column, columns) && line != ""; column++ {
		_, size := utf8.DecodeRuneInString(line)
		line = line[size:]
	}
	return y.Column <= columns && strings.HasPrefix(line, "! ")
}

// finishMap checks the keys of n, and replaces a merge key by what it names.
func (c *converter) finishMap(n *node) error {
	for key := range n.pairs {
		if key.kind == kindList || key.kind == kindMap {
			return c.invalid(key.line, "a key is %s: put text that starts with { or [ in quotes", key.describe())
		}
	}
	if err := c.refuseRepeats(n); err != nil {
		return err
	}
	_, merged := n.lookup("<<")
	if merged == nil {
		return nil
	}
	layers := []node{*n, *merged}
	if merged.kind == kindList {
		layers = append(layers[:1], merged.kids...)
	}
	seen := map[string]bool{"<<": true}
	n.kids = nil
	for _, layer := range layers {
		if layer.kind != kindMap {
			return c.invalid(merged.line, "<<: expected a map to merge, found %s", layer.describe())
		}
		for key, value := range layer.pairs {
			if !seen[key.text] {
				seen[key.text] = true
				n.kids = append(n.kids, *key, *value)
			}
		}
	}
	return nil
}
