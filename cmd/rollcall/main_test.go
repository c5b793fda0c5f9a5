package main_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type discoveryStore interface {
	URL() string
	Stop()
	Restart()
}

func onEachStore(t *testing.T, test func(t *testing.T, store discoveryStore, source string)) {
	t.Run("Redis", func(t *testing.T) { t.Parallel(); test(t, redistest.Start(t), "REDIS") })
	t.Run("etcd", func(t *testing.T) { t.Parallel(); test(t, etcdtest.Start(t), "ETCD") })
}

// succeed returns the output of a command that must exit with status 0.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	result := harness.Run(t, args...)
	if result.Status != 0 {
		t.Fatalf("rollcall %s: status %d\n%s%s", args[0], result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// wantStory compares status events with lines such as "edge-1 LOST MISSING".
func wantStory(t *testing.T, events []client.Event, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprintf("%s %s %s", e.Authority, e.Status, *e.Reason))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}
