package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
)

type level string

const (
	ok      level = "ok"
	skipped level = "skipped"
	warn    level = "warn"
	fail    level = "fail"
)

// maxExamples keeps one widespread fault from hiding the others.
const maxExamples = 10

// maxDrawnChanges keeps the findings on the screen.
const maxDrawnChanges = 20

type finding struct {
	Level   level  `json:"level"`
	Check   string `json:"check"`
	Message string `json:"message"`
}

// change is what the next sync would do to one row.
type change struct {
	Authority string `json:"authority"`
	// Action is insert, update or reject.
	Action  string   `json:"action"`
	Columns []column `json:"columns"`
}

type column struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

type report struct {
	Findings []finding `json:"findings"`
	Changes  []change  `json:"changes"`
}

// add drops a repeat: a registry and the coordinator often report the same fault.
func (r *report) add(level level, check, format string, args ...any) {
	if f := (finding{level, check, fmt.Sprintf(format, args...)}); !slices.Contains(r.Findings, f) {
		r.Findings = append(r.Findings, f)
	}
}

// warnEach adds the first few messages, and counts the rest.
func (r *report) warnEach(check string, messages []string) {
	slices.Sort(messages)
	for _, message := range messages[:min(len(messages), maxExamples)] {
		r.add(warn, check, "%s", message)
	}
	if len(messages) > maxExamples {
		r.add(warn, check, "There are %d more like these.", len(messages)-maxExamples)
	}
}

// warnOf adds a warning about some workers, if there are any.
func (r *report) warnOf(check string, authorities []string, message string) {
	if authorities = slices.Compact(slices.Sorted(slices.Values(authorities))); len(authorities) > maxExamples {
		authorities = append(authorities[:maxExamples], fmt.Sprintf("and %d more", len(authorities)-maxExamples))
	}
	if len(authorities) > 0 {
		r.add(warn, check, "%s: %s", strings.Join(authorities, ", "), message)
	}
}

func (r *report) failures() (count int) {
	for _, f := range r.Findings {
		if f.Level == fail {
			count++
		}
	}
	return count
}

func (r *report) draw(out io.Writer) error {
	t := terminal.NewTable(out)
	for _, f := range r.Findings {
		if f.Level == warn || f.Level == fail {
			f.Level = level(strings.ToUpper(string(f.Level)))
		}
		t.Row(f.Level, f.Check, f.Message)
	}
	if len(r.Changes) > 0 {
		t.Row()
		t.Row("AUTHORITY", "ACTION", "COLUMN", "NOW", "AFTER THE SYNC")
	}
	for _, c := range r.Changes[:min(len(r.Changes), maxDrawnChanges)] {
		if len(c.Columns) == 0 {
			t.Row(c.Authority, c.Action, "", "", "")
		}
		for _, column := range c.Columns {
			t.Row(c.Authority, c.Action, column.Name, column.From, column.To)
		}
	}
	if more := len(r.Changes) - maxDrawnChanges; more > 0 {
		t.Row(fmt.Sprintf("and %d more, which `-o json` lists", more))
	}
	return t.Flush()
}
