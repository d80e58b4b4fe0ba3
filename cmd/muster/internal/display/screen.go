// Package display lays out Muster's views for people: tables, the story of a
// job, and the progress of a run. Users' text always passes through
// [events.Printable] on its way to the terminal.
package display

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Screen is a stream that may be a terminal.
type Screen struct {
	io.Writer
	colorful bool
	// size is nil for a stream that is not a terminal.
	size func() (width, height int)
}

// The size of a terminal that does not know its own.
const defaultWidth, defaultHeight = 80, 24

// NewScreen looks at what f is. It honours NO_COLOR and TERM=dumb.
func NewScreen(f *os.File) *Screen {
	s := &Screen{Writer: f}
	fd := int(f.Fd())
	if !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" {
		return s
	}
	s.colorful = os.Getenv("NO_COLOR") == ""
	s.size = func() (int, int) {
		width, height, err := term.GetSize(fd)
		if err != nil || width == 0 {
			return defaultWidth, defaultHeight
		}
		return width, height
	}
	return s
}

// To returns a screen that looks like s and writes to w.
func (s *Screen) To(w io.Writer) *Screen { return &Screen{w, s.colorful, s.size} }

// Terminal reports whether the cursor can be moved.
func (s *Screen) Terminal() bool { return s.size != nil }

// Colorful reports whether Paint adds colour.
func (s *Screen) Colorful() bool { return s.colorful }

// Size is in columns and rows, and 0 by 0 when s is not a terminal.
func (s *Screen) Size() (width, height int) {
	if s.size == nil {
		return 0, 0
	}
	return s.size()
}

// Color is a terminal's code for a style of text.
type Color string

// The colours.
const (
	Plain  Color = ""
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// Paint colours text, where s shows colour.
func (s *Screen) Paint(c Color, text string) string {
	if !s.colorful || c == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}
