package display

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster/muster/projector/cost"
)

// Cost prints a report's rows, then what they leave out of the total.
func Cost(s *Screen, r *cost.Report) error {
	t := NewTable(Column{Title: strings.ToUpper(string(r.By)), Min: 10}, Column{Title: "NAME", Min: 10, Optional: true},
		Column{Title: "INSTANCE HOURS", Right: true}, Column{Title: "BUSY", Right: true}, Column{Title: "IDLE", Right: true},
		Column{Title: "BOOT", Right: true}, Column{Title: "TOTAL", Right: true})
	add := func(key, name string, split cost.Split) {
		hours := split.Jobs.InstanceHours + split.Idle.InstanceHours + split.Boot.InstanceHours
		t.Add(key, name, amount(hours), amount(split.Jobs.Cost), amount(split.Idle.Cost), amount(split.Boot.Cost), amount(split.Cost()))
	}
	unnamed := "(no tag)"
	if r.By == cost.ByInstanceType {
		unnamed = "(joined hosts)"
	}
	for _, row := range r.Rows {
		add(cmp.Or(row.Key, unnamed), row.Name, row.Split)
	}
	if r.Others != nil {
		add("(others)", "", r.Others.Split)
	}
	if r.By != cost.ByInstanceType {
		add("(idle and boot)", "", cost.Split{Idle: r.Idle, Boot: r.Boot})
	}
	add("total", "", r.Split)
	t.Paint(0, Bold)
	if err := t.Print(s); err != nil {
		return err
	}
	_, err := fmt.Fprintf(s, "\nFrom %s to %s.\n", Clock(r.Since), Clock(r.Until))
	return err
}

func amount(n float64) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprintf("%.4f", n)
}
