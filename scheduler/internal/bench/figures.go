package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// row prints one line of the table. A ratio of 0 is left out.
func row(work, muster, baseline string, ratio float64) {
	shown := ""
	if ratio != 0 {
		shown = fmt.Sprintf("%.2f", ratio)
	}
	fmt.Fprintf(os.Stdout, "| %s | %s | %s | %s |\n", work, muster, baseline, shown)
}

// compareRates prints how fast n things went, beside the baseline; above 1, Muster is the faster.
func compareRates(work string, n int, unit string, muster time.Duration, name string, baseline time.Duration) {
	row(work, rate(n, unit, muster), name+": "+rate(n, unit, baseline), baseline.Seconds()/muster.Seconds())
}

// compareTimes prints how long something took, beside the baseline; above 1, it took longer.
func compareTimes(work string, muster time.Duration, name string, baseline time.Duration) {
	row(work, span(muster), name+": "+span(baseline), muster.Seconds()/baseline.Seconds())
}

func rate(n int, unit string, took time.Duration) string {
	return fmt.Sprintf("%s %s/s", count(int(float64(n)/took.Seconds())), unit)
}

func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// span gives three digits of a duration.
func span(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func mebibytes(n int64) string { return count(int(n>>20)) + " MiB" }

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median(runs int, work func()) time.Duration {
	var times []time.Duration
	for range runs {
		times = append(times, timed(work))
	}
	return middle(times)
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
