package display

import (
	"bufio"
	"cmp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/muster/muster/events"
)

// Column describes one column of a table.
type Column struct {
	Title string
	// Right aligns the column as numbers are.
	Right bool
	// Min, when set, lets the column be cut down to that width to fit a terminal.
	Min int
	// KeepEnd cuts the middle of a cell, where its end tells the rows apart.
	KeepEnd bool
	// Minor leaves the column out of a terminal that is too narrow for all of them.
	Minor bool
	// Optional leaves the column out when all of its cells are empty.
	Optional bool
}

// Table is rows of text under a heading.
type Table struct {
	columns []Column
	rows    [][]cell
}

type cell struct {
	text  string
	color Color
}

const (
	cellLimit = 500
	gap       = 2
)

// NewTable returns an empty table.
func NewTable(columns ...Column) *Table { return &Table{columns: columns} }

// Add appends a row, with one text for each column. It makes the texts printable.
func (t *Table) Add(texts ...string) {
	row := make([]cell, len(t.columns))
	for i, text := range texts {
		row[i].text = events.Printable(text, cellLimit)
	}
	t.rows = append(t.rows, row)
}

// Paint colours a cell of the last row.
func (t *Table) Paint(column int, c Color) { t.rows[len(t.rows)-1][column].color = c }

// Print writes the table. Only on a terminal does it cut text to fit.
func (t *Table) Print(s *Screen) error {
	limit, _ := s.Size()
	widths := t.widths(limit)
	heading := make([]cell, len(t.columns))
	for i, c := range t.columns {
		heading[i] = cell{c.Title, Dim}
	}
	out := bufio.NewWriter(s)
	for _, row := range slices.Concat([][]cell{heading}, t.rows) {
		var line strings.Builder
		for i, c := range row {
			if widths[i] == 0 {
				continue
			}
			shorten := cut
			if t.columns[i].KeepEnd {
				shorten = cutMiddle
			}
			text := shorten(c.text, widths[i])
			padding := strings.Repeat(" ", widths[i]-width(text))
			if t.columns[i].Right {
				line.WriteString(padding)
				padding = ""
			}
			line.WriteString(s.Paint(c.color, text) + padding + strings.Repeat(" ", gap))
		}
		// A failed write fails the flush too.
		_, _ = out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.Flush()
}

// widths gives each column its width, which is 0 for one that is left out.
func (t *Table) widths(limit int) []int {
	widths, least := make([]int, len(t.columns)), make([]int, len(t.columns))
	for i, c := range t.columns {
		for _, row := range t.rows {
			widths[i] = max(widths[i], width(row[i].text))
		}
		if widths[i] > 0 || !c.Optional {
			widths[i] = max(widths[i], width(c.Title))
		}
		least[i] = min(widths[i], cmp.Or(c.Min, widths[i]))
	}
	if limit == 0 {
		return widths
	}
	for i, c := range slices.Backward(t.columns) {
		if c.Minor && lineWidth(least) > limit {
			widths[i], least[i] = 0, 0
		}
	}
	narrow(widths, least, limit)
	// A cell that is cut too short still reads better than a line that wraps.
	for i, c := range t.columns {
		if c.Min > 0 {
			least[i] = min(least[i], width(c.Title))
		}
	}
	narrow(widths, least, limit)
	return widths
}

func lineWidth(widths []int) int {
	total := -gap
	for _, w := range widths {
		if w > 0 {
			total += w + gap
		}
	}
	return total
}

// narrow takes from the columns that have the most to spare until the line is within the limit.
func narrow(widths, least []int, limit int) {
	for range lineWidth(widths) - limit {
		roomiest := 0
		for i := range widths {
			if widths[i]-least[i] > widths[roomiest]-least[roomiest] {
				roomiest = i
			}
		}
		widths[roomiest] = max(widths[roomiest]-1, least[roomiest])
	}
}

// width counts the terminal columns that printable text takes.
func width(text string) int {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return len(text)
	}
	return uniseg.StringWidth(text)
}

// cut shortens printable text to at most limit columns, and marks the cut.
func cut(text string, limit int) string {
	if width(text) <= limit {
		return text
	}
	used, end := 0, 0
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); {
		if used += clusters.Width(); used >= limit {
			break
		}
		_, end = clusters.Positions()
	}
	return text[:end] + "…"
}

// cutMiddle is like cut, but keeps the end of the text too.
func cutMiddle(text string, limit int) string {
	left := width(text)
	if left <= limit {
		return text
	}
	start := 0
	for clusters := uniseg.NewGraphemes(text); left > limit/2 && clusters.Next(); {
		left -= clusters.Width()
		_, start = clusters.Positions()
	}
	return cut(text, limit-left) + text[start:]
}
