package compattest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var recording = flag.String("record", "", "write the text files of this new release; see `make baseline`")

// Record writes a file of the release that -record names, if any. It replaces none.
func Record(t testing.TB, name, text string) {
	t.Helper()
	if *recording == "" {
		return
	}
	path := filepath.Join(Root(t), testdata, *recording, name)
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s exists, and a release's baseline is written only once", path)
	}
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

// Facts are what can be relied on, by subject. In a file each subject is a line,
// such as "rollcall_leader: gauge; labels {}".
type Facts map[string][]string

// Add notes a fact, which has no "; " in it, of a subject, which has no ": ".
func (f Facts) Add(subject, fact string) {
	if !slices.Contains(f[subject], fact) {
		f[subject] = append(f[subject], fact)
	}
}

func (f Facts) String() string {
	var text strings.Builder
	for _, subject := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&text, "%s: %s\n", subject, strings.Join(slices.Sorted(slices.Values(f[subject])), "; "))
	}
	return text.String()
}

// Breaks returns the facts of a baseline that f lacks.
func (f Facts) Breaks(baseline string) (breaks []string) {
	for line := range strings.Lines(baseline) {
		subject, facts, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if f[subject] == nil {
			breaks = append(breaks, subject+" is gone")
			continue
		}
		for fact := range strings.SplitSeq(facts, "; ") {
			if !slices.Contains(f[subject], fact) {
				breaks = append(breaks, fmt.Sprintf("%s: %q no longer holds; now %q", subject, fact, f[subject]))
			}
		}
	}
	return breaks
}

// Keep fails unless f has every fact in each release's file of this name.
func (f Facts) Keep(t *testing.T, name string) {
	t.Helper()
	Record(t, name, f.String())
	EachRelease(t, func(t *testing.T, release Release) {
		for _, message := range f.Breaks(release.Read(t, name)) {
			t.Errorf("%s: %s", name, message)
		}
	})
}
