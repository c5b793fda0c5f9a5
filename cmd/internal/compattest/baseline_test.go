package compattest

import (
	"fmt"
	"testing"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// breaks describes each change that could fail a program written against a release.
type breaks []string

func (b *breaks) unless(kept bool, format string, args ...any) bool {
	if !kept {
		*b = append(*b, fmt.Sprintf(format, args...))
	}
	return kept
}

func TestFactsMayOnlyGrow(t *testing.T) {
	baseline := Facts{"a": {"1", "2"}, "b": {"3"}}.String()
	for name, test := range map[string]struct {
		now    Facts
		breaks int
	}{
		"more facts and subjects": {Facts{"a": {"2", "0", "1"}, "b": {"3"}, "c": {"4"}}, 0},
		"a fact changed":          {Facts{"a": {"1", "22"}, "b": {"3"}}, 1},
		"a fact moved":            {Facts{"a": {"1"}, "b": {"2", "3"}}, 1},
		"a subject went":          {Facts{"a": {"1", "2"}}, 1},
	} {
		if got := test.now.Breaks(baseline); len(got) != test.breaks {
			t.Errorf("%s: breaks = %q, want %d", name, got, test.breaks)
		}
	}
}
