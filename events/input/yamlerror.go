package input

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/events"
)

// lineFeed gives the parser a line at a time, so that at says how far it got.
type lineFeed struct {
	data []byte
	at   int
}

func (f *lineFeed) Read(p []byte) (int, error) {
	if f.at == len(f.data) {
		return 0, io.EOF
	}
	n := copy(p, f.data[f.at:])
	if end := bytes.IndexByte(p[:n], '\n'); end >= 0 {
		n = end + 1
	}
	f.at += n
	return n, nil
}

var (
	yamlMessage   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// syntaxError rewords the parser's error, and finds the line where it gives none.
func (s source) syntaxError(feed *lineFeed, err error) error {
	data := feed.data
	m := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	problem := m[2]
	if strings.HasPrefix(problem, "exceeded max depth") {
		return s.tooDeep(max(line, 1))
	}
	if line == 0 {
		at := firstUnprintable(data)
		if alias := unknownAnchor.FindStringSubmatch(problem); alias != nil {
			at = max(0, bytes.Index(data, []byte("*"+alias[1])))
		} else if at >= 0 {
			return s.invalid(lineAt(data, at), "not valid YAML: %s; save the file as UTF-8 text", problem)
		}
		line = lineAt(data, max(at, 0))
	}
	// The parser names the line where the enclosing block began, which in a
	// list of jobs is the top of the file.
	if len(data) <= worthSearching {
		line = firstBadLine(data, line, err)
	} else if strings.HasPrefix(problem, "did not find expected") {
		line, problem = lineAt(data, feed.at-1), problem+" on this line or just before it"
	}
	hint := "check the indentation, and quote text that holds any of : # [ ] { } * & ! % @"
	for number, text := range lines(string(data)) {
		switch {
		case number == line && strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			hint = "indent with spaces, not tabs"
		case number == line && strings.HasPrefix(text, "```"):
			hint = "remove the lines of Markdown's code fence"
		case (number == line || number == line-1) && strings.Contains(text, noBreakSpace):
			hint = fmt.Sprintf("line %d has a no-break space: type an ordinary one", number)
		}
	}
	return s.invalid(line, "not valid YAML: %s; %s", events.Printable(problem, 200), hint)
}

// worthSearching is the largest file that is parsed again and again to find a fault's line.
const worthSearching = 256 << 10

// noBreakSpace comes with text that is copied from a web page.
const noBreakSpace = "\u00a0"

// firstBadLine finds the first line, from the given one on, by which the file
// already fails as err says.
func firstBadLine(data []byte, from int, err error) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		ends = append(ends, end)
	}
	low, high := min(from, len(ends)), len(ends)
	for low < high {
		middle := (low + high) / 2
		var got error
		for parser := yaml.NewDecoder(bytes.NewReader(data[:ends[middle-1]])); got == nil; {
			got = parser.Decode(new(yaml.Node))
		}
		if got.Error() == err.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// firstUnprintable is the offset of the first byte that YAML does not allow, or -1.
func firstUnprintable(data []byte) int {
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if (r == utf8.RuneError && size == 1) || (unicode.IsControl(r) && !strings.ContainsRune("\t\r\n\u0085", r)) {
			return at
		}
		at += size
	}
	return -1
}
