package bench

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"
)

// figure is one value for each round of a measurement.
type figure []float64

func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(q*float64(len(sorted)-1)+0.5)]
}

func (f figure) median() float64 { return quantile(f, 0.5) }

// combined pairs two figures round by round; the shorter one repeats.
func (f figure) combined(other figure, combine func(a, b float64) float64) figure {
	result := make(figure, max(len(f), len(other)))
	for i := range result {
		result[i] = combine(f[i%len(f)], other[i%len(other)])
	}
	return result
}

func (f figure) over(other figure) figure {
	return f.combined(other, func(a, b float64) float64 { return a / b })
}

func (f figure) plus(other figure) figure {
	return f.combined(other, func(a, b float64) float64 { return a + b })
}

// samples are the single timings of each round, in milliseconds.
type samples [][]float64

func (s samples) at(q float64) (f figure) {
	for _, round := range s {
		f = append(f, quantile(round, q))
	}
	return f
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func timed(run func()) float64 {
	start := time.Now()
	run()
	return milliseconds(time.Since(start))
}

func repeat(rounds int, measure func() float64) (f figure) {
	for range rounds {
		f = append(f, measure())
	}
	return f
}

func number(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func thousands(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

// target is a bound on a ratio, or on a figure that stands alone.
type target struct {
	bound   float64
	atLeast bool
}

func atMost(bound float64) *target  { return &target{bound, false} }
func atLeast(bound float64) *target { return &target{bound, true} }

func (t *target) verdict(v float64) string {
	if t == nil {
		return ""
	}
	sign, met := "≤", v <= t.bound
	if t.atLeast {
		sign, met = "≥", v >= t.bound
	}
	if met {
		return fmt.Sprintf("%s %v: met", sign, t.bound)
	}
	return fmt.Sprintf("%s %v: **missed**", sign, t.bound)
}

// table gathers the results as Markdown.
type table struct {
	rows []string
}

// compare adds ours against another figure. Under an "at least" target the ratio
// says how many times better ours is.
func (t *table) compare(measure, unit string, ours figure, against string, theirs figure, goal *target) {
	ratio := ours.over(theirs)
	if goal != nil && goal.atLeast {
		ratio = theirs.over(ours)
	}
	t.rows = append(t.rows, fmt.Sprintf("| %s | %s %s | %s: %s %s | %s | %s |",
		measure, number(ours.median()), unit, against, number(theirs.median()), unit, spread(ratio), goal.verdict(ratio.median())))
}

func (t *table) state(measure, unit string, value float64, goal *target) {
	t.rows = append(t.rows, fmt.Sprintf("| %s | %s %s | | | %s |", measure, number(value), unit, goal.verdict(value)))
}

func spread(ratio figure) string {
	if len(ratio) == 1 {
		return number(ratio[0]) + "×"
	}
	return fmt.Sprintf("%s× (%s–%s)", number(ratio.median()), number(slices.Min(ratio)), number(slices.Max(ratio)))
}

func (t *table) print(w io.Writer, title string) {
	fmt.Fprintf(w, "\n### %s\n\n| Measure | rollcall | Against | Ratio (range of rounds) | Target |\n|---|---|---|---|---|\n", title)
	for _, row := range t.rows {
		fmt.Fprintln(w, row)
	}
}

func TestTableJudgesTheMedianRatio(t *testing.T) {
	var results table
	results.compare("slow", "ms", figure{3, 9, 4}, "floor", figure{1}, atMost(2))
	results.compare("fast", "ms", figure{1, 2}, "peer", figure{200, 200}, atLeast(100))
	want := []string{
		"| slow | 4 ms | floor: 1 ms | 4× (3–9) | ≤ 2: **missed** |",
		"| fast | 2 ms | peer: 200 ms | 200× (100–200) | ≥ 100: met |",
	}
	if !slices.Equal(results.rows, want) {
		t.Errorf("rows = %q, want %q", results.rows, want)
	}
}
