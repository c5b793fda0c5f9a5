// Package compattest holds rollcall to its promise that programs and data of an
// earlier release keep working.
//
// Each release is a folder of testdata, which `make baseline` writes once. It has
// the release's source, since a checkout may lack history, and text files that
// list its public names. Every test here runs against every folder.
package compattest

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

const testdata = "cmd/internal/compattest/testdata"

// Root is the top of the checkout under test.
func Root(t testing.TB) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	must(t, err)
	return filepath.Dir(strings.TrimSpace(string(goMod)))
}

// Release is the path of one release's folder.
type Release string

func folders(t testing.TB) (dir string, folders []os.DirEntry) {
	t.Helper()
	dir = filepath.Join(Root(t), testdata)
	folders, err := os.ReadDir(dir)
	must(t, err)
	return dir, folders
}

// Latest returns the newest release. They are numbered from 1.
func Latest(t testing.TB) Release {
	t.Helper()
	dir, all := folders(t)
	return Release(filepath.Join(dir, "release-"+strconv.Itoa(len(all))))
}

// EachRelease runs test as a subtest for every release.
func EachRelease(t *testing.T, test func(*testing.T, Release)) {
	t.Helper()
	dir, folders := folders(t)
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("What worked with %s must keep working: see Compatibility in docs/architecture.md.", folder.Name())
				}
			})
			test(t, Release(filepath.Join(dir, folder.Name())))
		})
	}
}

// Read returns one of the release's files.
func (r Release) Read(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(r), name))
	must(t, err)
	return string(text)
}

// Source returns a directory with the release's module, less its tests. The archive has
// no page assets either, so it gets this checkout's, which count in a binary's memory.
func (r Release) Source(t testing.TB) string {
	t.Helper()
	const assets = "adapters/webui/dist/assets"
	root := Root(t)
	return harness.Once(t, filepath.Base(string(r))+"-source", func(dir string) error {
		archive, err := zip.OpenReader(filepath.Join(string(r), "source.zip"))
		if err != nil {
			return err
		}
		return errors.Join(os.CopyFS(dir, archive), archive.Close(), os.CopyFS(filepath.Join(dir, assets), os.DirFS(filepath.Join(root, assets))))
	})
}

// Program returns the release's binary.
func (r Release) Program(t testing.TB) harness.Program {
	t.Helper()
	source := r.Source(t)
	return harness.Program(harness.Once(t, filepath.Base(string(r)), func(path string) error { return harness.Build(source, path) }))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
