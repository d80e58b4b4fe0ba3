package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
)

// selectorFlags are the ways to name jobs other than by ID.
type selectorFlags struct {
	submission uint64
	tag        string
	all        bool
}

// register adds --submission and --tag to cmd.
func (f *selectorFlags) register(cmd *cobra.Command) {
	cmd.Flags().Uint64Var(&f.submission, "submission", 0, "the jobs of submission `N`")
	cmd.Flags().StringVar(&f.tag, "tag", "", "the jobs with this `TAG`")
}

// registerWithAll adds --all as well.
func (f *selectorFlags) registerWithAll(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "every job; inside a supervisor, the jobs that it submitted")
}

// optional returns the jobs that the arguments and flags pick, which may be no condition at all.
func (f *selectorFlags) optional(cmd *cobra.Command, args []string) (events.Selector, error) {
	// An empty shell variable must not widen the selection.
	if cmd.Flags().Changed("tag") && f.tag == "" {
		return events.Selector{}, usagef("--tag is empty")
	}
	if cmd.Flags().Changed("submission") && f.submission == 0 {
		return events.Selector{}, usagef("--submission: submissions are numbered from 1")
	}
	ids, err := parseIDs(args)
	sel := events.Selector{Jobs: ids, Submission: events.SubmissionID(f.submission), Tag: f.tag, All: f.all}
	if err == nil && sel.All && sel.Narrowed() {
		err = usagef("--all means every job: leave it out to name only %s", &sel)
	}
	return sel, err
}

// required is like optional, but refuses to guess when no job is named.
func (f *selectorFlags) required(cmd *cobra.Command, args []string) (events.Selector, error) {
	sel, err := f.optional(cmd, args)
	if err == nil && !sel.All && !sel.Narrowed() {
		ways := []string{"IDs such as 7 or 5-20", "--submission N", "--tag T"}
		if cmd.Flags().Lookup("all") != nil {
			ways = append(ways, "--all")
		}
		err = usagef("which jobs? Give %s", oneOf(ways))
	}
	return sel, err
}

// parseIDs reads IDs and ranges, and returns them sorted. An argument may hold
// several, apart by commas or white space, as "$(muster submit …)" does.
func parseIDs(args []string) (events.Ranges, error) {
	var ids events.Ranges
	for _, arg := range args {
		words := strings.Fields(strings.ReplaceAll(arg, ",", " "))
		if len(words) == 0 {
			words = []string{arg}
		}
		for _, word := range words {
			var r events.Range
			if err := r.UnmarshalText([]byte(word)); err != nil {
				return nil, usagef("%v", err)
			}
			ids = ids.Append(r)
		}
	}
	return ids.Sorted(), nil
}
