package display

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector/cost"
	"github.com/muster/muster/scheduler/sim"
)

// Simulation prints the summary of a simulated run, beside that of the recorded one if there is one.
func Simulation(s *Screen, simulated, recorded *sim.Summary) error {
	runs, columns := []*sim.Summary{simulated}, []Column{{Title: " "}, {Title: "SIMULATED"}}
	if recorded != nil {
		runs, columns = slices.Insert(runs, 0, recorded), slices.Insert(columns, 1, Column{Title: "RECORDED"})
	}
	t := NewTable(columns...)
	add := func(title string, cell func(*sim.Summary) string) {
		row := []string{title}
		for _, run := range runs {
			row = append(row, cell(run))
		}
		t.Add(row...)
	}
	add("Jobs", func(r *sim.Summary) string { return Counts(new(Screen), r.Counts) })
	add("Time to finish", func(r *sim.Summary) string { return when(r.Counts.Live() > 0, "not finished after ") + Span(r.Took) })
	add("Instances", func(r *sim.Summary) string { return fmt.Sprintf("%d, at most %d at once", r.Instances, r.Peak) })
	add("Utilisation", func(r *sim.Summary) string { return strconv.FormatFloat(100*r.Utilisation, 'f', 0, 64) + "%" })
	add("Cost", func(r *sim.Summary) string {
		return fmt.Sprintf("%.4f (idle %.4f, boot %.4f)", r.Cost.Total, r.Cost.Idle.Cost, r.Cost.Boot.Cost)
	})
	var types []string
	var reasons []events.Reason
	for _, run := range runs {
		for _, row := range run.Cost.Rows {
			if row.Total > 0 && !slices.Contains(types, row.Key) {
				types = append(types, row.Key)
			}
		}
		for _, wait := range run.Reasons {
			if !slices.Contains(reasons, wait.Reason) {
				reasons = append(reasons, wait.Reason)
			}
		}
	}
	for _, name := range types {
		add("  "+name, func(r *sim.Summary) string {
			return amount(find(r.Cost.Rows, func(row cost.Row) bool { return row.Key == name }).Total)
		})
	}
	add("Wait", func(r *sim.Summary) string { return spread(r.Wait) })
	for _, reason := range reasons {
		add("  "+string(reason), func(r *sim.Summary) string {
			return spread(find(r.Reasons, func(w sim.ReasonWait) bool { return w.Reason == reason }).Spread)
		})
	}
	return t.Print(s)
}

// find returns the first match, or the zero value.
func find[T any](list []T, match func(T) bool) (found T) {
	if at := slices.IndexFunc(list, match); at >= 0 {
		return list[at]
	}
	return found
}

func spread(s sim.Spread) string {
	if s.Jobs == 0 {
		return "-"
	}
	return fmt.Sprintf("%s, mean %s, longest %s", Plural(s.Jobs, "job"), Span(s.Mean), Span(s.Longest))
}
