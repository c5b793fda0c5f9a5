package detect

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

type table struct {
	title string
	rows  []*row
}

// cell is the samples of one fault in one fleet.
type cell []sample

func (t table) print(w io.Writer) {
	fmt.Fprintf(w, "\n### %s\n\nSeconds from the fault until a subscriber knows: the median (range) of %d, and the reasons seen.\n\n| |", t.title, *samples)
	for _, fault := range faults {
		fmt.Fprintf(w, " %s |", fault.name)
	}
	fmt.Fprintf(w, "\n|%s\n", strings.Repeat("---|", 1+len(faults)))
	for _, r := range t.rows {
		fmt.Fprintf(w, "| %s |", r.name)
		for i, c := range r.cells {
			if r.targets == nil {
				fmt.Fprintf(w, " %s |", c)
			} else {
				fmt.Fprintf(w, " %s |", c.against(r.targets[i]))
			}
		}
		fmt.Fprintln(w)
	}
}

func (c cell) sorted() (seconds []float64, reasons []string) {
	for _, s := range c {
		seconds, reasons = append(seconds, s.seconds), append(reasons, s.reason)
	}
	slices.Sort(seconds)
	slices.Sort(reasons)
	return seconds, slices.Compact(reasons)
}

func (c cell) String() string {
	if len(c) == 0 {
		return "did not finish"
	}
	seconds, reasons := c.sorted()
	return fmt.Sprintf("%.3g (%.3g–%.3g) %s", seconds[len(c)/2], seconds[0], seconds[len(c)-1], strings.Join(reasons, ", "))
}

// against judges the slowest sample.
func (c cell) against(target float64) string {
	seconds, _ := c.sorted()
	if len(c) < *samples {
		return "**did not finish**"
	}
	return c.String() + "; " + verdict(slices.Max(seconds), target)
}

func verdict(value, target float64) string {
	if value <= target {
		return fmt.Sprintf("≤ %v: met", target)
	}
	return fmt.Sprintf("≤ %v: **missed**", target)
}

func TestACellIsJudgedByItsSlowestSample(t *testing.T) {
	c := cell{{4.6, "MISSING"}, {3.1, "REFUSED"}, {3.5, "MISSING"}}
	for target, want := range map[float64]string{
		5:   "3.5 (3.1–4.6) MISSING, REFUSED; ≤ 5: met",
		4.5: "3.5 (3.1–4.6) MISSING, REFUSED; ≤ 4.5: **missed**",
	} {
		if got := c.against(target); got != want {
			t.Errorf("against(%v) = %q, want %q", target, got, want)
		}
	}
}
