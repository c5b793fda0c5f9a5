package compattest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// loadAPI returns the packages of the module in dir that others can import and
// that are promised to be stable.
func loadAPI(t *testing.T, dir string) *apidiff.Module {
	t.Helper()
	// Without cgo, as the binaries are built, so that all share compiled packages.
	config := &packages.Config{Dir: dir, Env: append(os.Environ(), "CGO_ENABLED=0"), Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}
	loaded, err := packages.Load(config, "./...")
	must(t, err)
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("cannot load the module in %s", dir)
	}
	module := &apidiff.Module{Path: loaded[0].Module.Path}
	for _, p := range loaded {
		path := strings.Split(p.PkgPath, "/")
		if p.Name != "main" && !slices.Contains(path, "internal") && !slices.Contains(path, "adaptertest") {
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module
}

func TestGoAPIOnlyGrows(t *testing.T) {
	current := loadAPI(t, Root(t))
	EachRelease(t, func(t *testing.T, release Release) {
		released := loadAPI(t, release.Source(t))
		if released.Path != current.Path {
			t.Errorf("the module's path is %s, want %s", current.Path, released.Path)
		}
		for _, change := range apidiff.ModuleChanges(released, current).Changes {
			if !change.Compatible {
				t.Error(change.Message)
			}
		}
	})
}
