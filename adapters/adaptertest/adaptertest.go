// Package adaptertest starts real servers for rollcall's own tests and
// benchmarks, and breaks them. It is not a stable API.
//
// Everything listens on loopback or on a network of the test's own, and ends with
// the test that started it.
package adaptertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because it only has to end a test that
// is failing anyway, however loaded the machine is.
const Patience = 90 * time.Second

// Program returns the path of the named program, from PATH or else from dirs,
// which may be glob patterns. Without one it calls [Skip].
func Program(t testing.TB, name string, dirs ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, dir := range dirs {
		if paths, _ := filepath.Glob(filepath.Join(dir, name)); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	Skip(t, name+" is not installed")
	return ""
}

// Skip skips the test, or fails it when NO_SKIP=1. Since go test shows skips only
// with -v, the reason is also added to the file that SKIP_LOG names, if any.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("NO_SKIP") == "1" {
		t.Fatalf("%s, and NO_SKIP=1", reason)
	}
	if log, err := os.OpenFile(os.Getenv("SKIP_LOG"), os.O_APPEND|os.O_WRONLY, 0); err == nil {
		_, _ = log.WriteString("skipped some tests: " + reason + "\n") // only a courtesy
		_ = log.Close()
	}
	t.Skip(reason)
}

// Eventually polls done until it is true, for up to [Patience].
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}
