package reload_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func follow(t *testing.T, path string) (*reload.Value[string], *strings.Builder) {
	t.Helper()
	var log strings.Builder
	value, err := reload.New("secret", slog.New(slog.NewTextHandler(&log, nil)), func(read reload.Read) (string, error) {
		content, err := read(path)
		return string(content), err
	})
	must(t, err)
	return value, &log
}

func TestPollTakesOnlyWhatItHasSeenTwice(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	write(t, path, "old")
	value, _ := follow(t, path)
	for _, step := range [][2]string{{"n", "old"}, {"ne", "old"}, {"new", "old"}, {"new", "new"}} {
		write(t, path, step[0])
		if got := value.Poll(); got != step[1] {
			t.Errorf("with %q in the file, Poll = %q, want %q", step[0], got, step[1])
		}
	}
}

func TestAMissingOrEmptyFileKeepsTheLastValueAndIsLoggedOnce(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "secret")
	write(t, path, "old")
	value, log := follow(t, path)
	for i, spoil := range []func(){func() { write(t, path, "") }, func() { must(t, os.Remove(path)) }} {
		spoil()
		if got := value.Get() + value.Get(); got != "oldold" || strings.Count(log.String(), "WARN") != i+1 {
			t.Errorf("fault %d: got %q, and the log:\n%s", i, got, log)
		}
	}
	write(t, filepath.Join(dir, "mounted"), "new")
	must(t, os.Symlink("mounted", path))
	if got := value.Get(); got != "new" {
		t.Errorf("behind a new link, Get = %q, want new", got)
	}
}

func TestAPipeIsReadOnce(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	fmt.Fprint(w, "piped")
	w.Close()
	path := fmt.Sprint("/dev/fd/", r.Fd())
	for range 2 {
		if value, log := follow(t, path); value.Get() != "piped" || log.Len() > 0 {
			t.Errorf("Get = %q, want piped and no log:\n%s", value.Get(), log)
		}
	}
}

func TestHalfABundleOrChainIsAnError(t *testing.T) {
	pair := adaptertest.NewCA(t).Issue("server")
	cert, err := os.ReadFile(pair.CertFile)
	must(t, err)
	write(t, pair.CertFile, string(cert)+string(cert[:100]))
	read := reload.Read(reload.ReadFile)
	if _, err := read.Authorities(pair.CertFile); err == nil {
		t.Error("half a bundle was taken")
	}
	if _, err := read.KeyPair(pair.CertFile, pair.KeyFile); err == nil {
		t.Error("half a chain was taken")
	}
}
