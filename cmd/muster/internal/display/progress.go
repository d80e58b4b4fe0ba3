package display

import (
	"io"
	"strings"
	"sync"

	"github.com/schollz/progressbar/v3"

	"github.com/muster/muster/events"
)

// Progress keeps a bar on the last line of a terminal, out of the way of what
// is printed through [Progress.Around]. Anywhere else it prints nothing. It is
// safe for concurrent use.
type Progress struct {
	screen *Screen

	mu  sync.Mutex
	bar *progressbar.ProgressBar
	// shown says that the bar is on the screen, and midLine that other text has left a line unfinished.
	shown, midLine bool
}

// NewProgress returns a bar that is not yet shown.
func NewProgress(s *Screen) *Progress { return &Progress{screen: s} }

// Show draws the bar for a fixed number of jobs with these counts.
func (p *Progress) Show(c events.Counts) {
	if !p.screen.Terminal() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.midLine {
		return
	}
	columns, _ := p.screen.Size()
	if p.bar == nil {
		// The library only renders; drawing is left to us, since output comes in between.
		p.bar = progressbar.NewOptions(c.Live()+c.Ended(), progressbar.OptionSetWriter(io.Discard),
			progressbar.OptionSetWidth(columns/4), progressbar.OptionShowCount())
	}
	_ = p.bar.Set(c.Ended())
	line := strings.TrimSpace(p.bar.String())
	if c.Succeeded = 0; c != (events.Counts{}) {
		line += "  " + Counts(&Screen{}, c)
	}
	_, _ = io.WriteString(p.screen, eraseLine+cut(line, columns-1))
	p.shown = true
}

func (p *Progress) hide() {
	if p.shown {
		_, _ = io.WriteString(p.screen, eraseLine)
		p.shown = false
	}
}

// EndLine takes the bar away and ends an unfinished line on the terminal, so
// that a message can follow.
func (p *Progress) EndLine() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hide()
	if p.midLine {
		_, _ = io.WriteString(p.screen, "\n")
		p.midLine = false
	}
}

// Around returns a screen that writes to s without garbling the bar.
func (p *Progress) Around(s *Screen) *Screen {
	if !p.screen.Terminal() {
		return s
	}
	return s.To(beside{p, s})
}

type beside struct {
	*Progress
	to *Screen
}

func (b beside) Write(text []byte) (int, error) {
	if !b.to.Terminal() || len(text) == 0 {
		return b.to.Write(text)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hide()
	b.midLine = text[len(text)-1] != '\n'
	return b.to.Write(text)
}
