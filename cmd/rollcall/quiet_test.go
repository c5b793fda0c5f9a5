package main_test

import (
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestGoRedisAddsNothingToTheLog(t *testing.T) {
	t.Parallel()
	c := harness.StartCoordinator(t, "--discovery", "redis://"+adaptertest.FreeAddr(t)+"/0")
	c.AwaitStatus("the backend to fail", func(s client.Status) bool { return len(s.Backends) == 1 && s.Backends[0].LastError != nil })
	c.Kill()
	for line := range strings.Lines(c.Stderr()) {
		if strings.HasPrefix(line, "redis: ") {
			t.Fatalf("go-redis logged %q, want only rollcall's own lines", line)
		}
	}
}
