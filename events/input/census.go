package input

import "github.com/muster/muster/events"

// A parser's tree takes up to a hundred times the memory of its text. So the
// text is counted first, and what is over a limit is refused before any tree is built.

// checkJSONSize refuses JSON, valid or not, that is too deep, has too many values or has too long a list.
func (s source) checkJSONSize(data []byte, line int) error {
	// commas holds a count for each list or map that is open.
	var commas [maxDepth + 1]int
	depth, values := 0, 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			for at++; at < len(data) && data[at] != '"' && data[at] != '\n'; at++ {
				if data[at] == '\\' {
					at++
				}
			}
		case '\n':
			line++
		case '[', '{':
			if depth++; depth > maxDepth {
				return s.tooDeep(line)
			}
			commas[depth] = 0
		case ']', '}':
			depth = max(0, depth-1)
			values++
		case ':':
			values++
		case ',':
			if commas[depth]++; commas[depth] >= events.MaxJobsPerSubmission {
				return s.errorf(events.CodeTooLarge, line, "a list of more than %d entries, the limit of one submission", events.MaxJobsPerSubmission)
			}
			values++
		}
		if values > maxValues {
			return s.tooManyValues(line)
		}
	}
	return nil
}

// checkYAMLSize counts the marks that can bring a value. Only a parser could
// tell which of them are inside text, so those count too.
func (s source) checkYAMLSize(data []byte) error {
	marks := 0
	for at, c := range data {
		switch c {
		case ',', '[', '{':
			marks++
		case '-', ':', '?':
			if at+1 == len(data) || data[at+1] <= ' ' {
				marks++
			}
		}
		if marks > maxYAMLMarks {
			return s.errorf(events.CodeTooLarge, lineAt(data, at), "more than %d keys, list entries and commas, the limit for YAML: use an array, or the jsonl format", maxYAMLMarks)
		}
	}
	return nil
}
