package events

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable makes users' text safe for one line of a terminal or a header: it
// spells out control characters and bytes that are not UTF-8, and cuts the
// text after limit characters.
func Printable(text string, limit int) string {
	if len(text) <= limit && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var out strings.Builder
	for n := 0; text != ""; n++ {
		if n == limit {
			return out.String() + "…"
		}
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}
