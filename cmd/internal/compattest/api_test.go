package compattest

import (
	"go/types"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// api has, by path, the packages that others can import and that are promised to be stable.
type api map[string]*types.Package

func loadAPI(t *testing.T, dir string) api {
	t.Helper()
	// Without cgo, as the binaries are built, so that all share compiled packages.
	config := &packages.Config{Dir: dir, Env: append(os.Environ(), "CGO_ENABLED=0"), Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./...")
	must(t, err)
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("cannot load the module in %s", dir)
	}
	stable := api{}
	for _, p := range loaded {
		path := strings.Split(p.PkgPath, "/")
		if p.Name != "main" && !slices.Contains(path, "internal") && !slices.Contains(path, "adaptertest") {
			stable[p.PkgPath] = p.Types
		}
	}
	return stable
}

func apiBreaks(released, current api) (b breaks) {
	for _, path := range slices.Sorted(maps.Keys(released)) {
		if b.unless(current[path] != nil, "package %s is gone", path) {
			for _, change := range apidiff.Changes(released[path], current[path]).Changes {
				b.unless(change.Compatible || current.onlyRenames(path, change.Message), "%s: %s", path, change.Message)
			}
		}
	}
	return b
}

var (
	typeChange = regexp.MustCompile(`: changed from (.+) to (.+)$`)
	typeName   = regexp.MustCompile(`(\w[\w./-]*\.)?\w+`)
)

// onlyRenames tells whether a change that apidiff reports of a package is only one
// of names that aliases keep. apidiff follows no alias of another package.
func (a api) onlyRenames(path, message string) bool {
	renamed := false
	resolve := func(name string) string {
		if !strings.Contains(name, ".") {
			name = path + "." + name
		}
		dot := strings.LastIndex(name, ".")
		if owner := a[name[:dot]]; owner != nil && owner.Scope().Lookup(name[dot+1:]) != nil {
			// A type that left its package stays a break, since apidiff compares none of its members.
			if named, ok := types.Unalias(owner.Scope().Lookup(name[dot+1:]).Type()).(*types.Named); ok && named.Obj().Pkg() == owner {
				renamed = renamed || named.String() != name
				return named.String()
			}
		}
		return name
	}
	sides := typeChange.FindStringSubmatch(message)
	return sides != nil && typeName.ReplaceAllStringFunc(sides[1], resolve) == typeName.ReplaceAllStringFunc(sides[2], resolve) && renamed
}

func TestGoAPIOnlyGrows(t *testing.T) {
	current := loadAPI(t, Root(t))
	EachRelease(t, func(t *testing.T, release Release) {
		for _, message := range apiBreaks(loadAPI(t, release.Source(t)), current) {
			t.Error(message)
		}
	})
}

func TestAPIBreaksAreToldFromRenames(t *testing.T) {
	load := func(inner, outer string) api {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, fstest.MapFS{
			"go.mod":         {Data: []byte("module a.test/m\ngo 1.26")},
			"inner/inner.go": {Data: []byte("package inner; type Other struct{ N int }; " + inner)},
			"outer/outer.go": {Data: []byte(`package outer; import "a.test/m/inner"; ` + outer)},
		}))
		return loadAPI(t, dir)
	}
	const inner, outer = "type Old struct{ N int }", "type Own struct{ N int }; func F(Own, ...inner.Old) {}"
	released := load(inner, outer)
	for _, test := range []struct {
		name, inner, outer string
		breaks             int
	}{
		{"renamed in both", "type New struct{ N int }; type Old = New", "type Mine struct{ N int }; type Own = Mine; func F(Mine, ...inner.New) {}", 0},
		{"renamed with no alias", "type New struct{ N int }", "type Own struct{ N int }; func F(Own, ...inner.New) {}", 2},
		{"renamed and changed", "type New struct{ M int }; type Old = New", outer, 1},
		{"another type", inner, "type Own struct{ N int }; func F(Own, ...inner.Other) {}", 1},
		{"moved and changed", inner + "; type Own struct{ M int }", "type Own = inner.Own; func F(Own, ...inner.Old) {}", 2},
	} {
		if got := apiBreaks(released, load(test.inner, test.outer)); len(got) != test.breaks {
			t.Errorf("%s: breaks = %q, want %d", test.name, got, test.breaks)
		}
	}
}
