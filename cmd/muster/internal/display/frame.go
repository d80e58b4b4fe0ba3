package display

import (
	"bytes"
	"io"
	"strings"
)

// Terminal controls.
const (
	cursorHome  = "\x1b[H"
	eraseToEnd  = "\x1b[K"
	eraseLine   = "\r\x1b[K"
	eraseToFoot = "\x1b[J"
)

// Frame replaces what a terminal shows with what draw prints. Elsewhere it
// prints that after a blank line.
func Frame(s *Screen, draw func(*Screen) error) error {
	var frame bytes.Buffer
	if err := draw(s.To(&frame)); err != nil {
		return err
	}
	text := "\n" + frame.String()
	if s.Terminal() {
		// Erasing before each line, not after, spares the last column of a full one.
		text = cursorHome + eraseToEnd + strings.ReplaceAll(frame.String(), "\n", "\n"+eraseToEnd) + eraseToFoot
	}
	_, err := io.WriteString(s, text)
	return err
}
