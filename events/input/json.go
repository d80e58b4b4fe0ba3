package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// parseJSON reads one JSON value that starts on the given line.
func (s source) parseJSON(data []byte, line int) (node, error) {
	if err := s.checkJSONSize(data, line); err != nil {
		return node{}, err
	}
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		var hint string
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			read := bytes.TrimRight(data[:syntax.Offset], " \t\r\n")
			line, hint = line+lineAt(data, len(read))-1, jsonHint(read)
		}
		return node{}, s.invalid(line, "not valid JSON: %v%s", err, hint)
	}
	w := jsonWalker{source: s, rest: string(data), line: line}
	return w.value()
}

// jsonHint names the usual causes of a fault at the last byte of read.
func jsonHint(read []byte) string {
	if len(read) == 0 {
		return ""
	}
	last, before := read[len(read)-1], bytes.TrimSpace(read[:len(read)-1])
	switch {
	case (last == ']' || last == '}') && bytes.HasSuffix(before, []byte(",")):
		return "; remove the comma before it"
	case last == '/' || last == '#':
		return "; JSON has no comments"
	case last == '{' && json.Valid(before):
		return "; put several jobs in a list, or use the jsonl format"
	}
	return ""
}

// jsonWalker makes nodes of JSON that is known to be valid. Unlike
// encoding/json it keeps lines, the order of keys and numbers as typed.
type jsonWalker struct {
	source
	rest string
	line int
}

// skip passes white space and separators, and returns the byte after them.
func (w *jsonWalker) skip() byte {
	for ; ; w.rest = w.rest[1:] {
		switch c := w.rest[0]; c {
		case '\n':
			w.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

func (w *jsonWalker) value() (node, error) {
	c := w.skip()
	n := node{kind: kindScalar, line: w.line}
	switch c {
	case '[', '{':
		return w.collection(n)
	case '"':
		end := 1
		for ; w.rest[end] != '"'; end++ {
			if w.rest[end] == '\\' {
				end++
			}
		}
		quoted := w.rest[:end+1]
		n.text, w.rest = quoted[1:end], w.rest[end+1:]
		if strings.Contains(quoted, `\`) {
			var text string
			if err := json.Unmarshal([]byte(quoted), &text); err != nil {
				return n, w.invalid(n.line, "not valid JSON: %v", err)
			}
			n.text = text
		}
	default:
		end := strings.IndexAny(w.rest, ",]} \t\r\n")
		if end < 0 {
			end = len(w.rest)
		}
		if n.text, w.rest = w.rest[:end], w.rest[end:]; c == 'n' {
			n.kind, n.text = kindNull, ""
		}
	}
	return n, nil
}

func (w *jsonWalker) collection(n node) (node, error) {
	n.kind = kindList
	if w.rest[0] == '{' {
		n.kind, n.kids = kindMap, make([]node, 0, 4)
	}
	w.rest = w.rest[1:]
	for c := w.skip(); c != ']' && c != '}'; c = w.skip() {
		kid, err := w.value()
		if err != nil {
			return n, err
		}
		n.kids = append(n.kids, kid)
	}
	w.rest = w.rest[1:]
	if n.kind == kindMap {
		return n, w.refuseRepeats(&n)
	}
	return n, nil
}
