package compattest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestCommandsWorkWithAReleasedCoordinator(t *testing.T) {
	t.Parallel()
	EachRelease(t, func(t *testing.T, release Release) {
		c := harness.NewCoordinator(t)
		c.Program = release.Program(t)
		c.Start()
		watch := harness.Start(t, c.Flags("watch", "--after", eventCursor(t, c))...)
		call(t, "PUT", c.URL+"/api/worker", registration("edge"))
		watch.Await("watch to print the event", func() bool { return strings.Contains(watch.Stdout(), "edge") })

		for command, want := range map[string]string{
			"workers": "edge", "history": "registered", "status": "1 alive", "cordon edge": "edge is cordoned",
		} {
			if got := harness.Run(t, c.Flags(strings.Fields(command)...)...); !strings.Contains(got.Stdout, want) {
				t.Errorf("%s = %+v, want %q", command, got, want)
			}
		}
		if filepath.Base(string(release)) != "release-1" {
			return
		}
		for _, command := range []string{"apps edge", "drain edge", "cordon edge edge", "workers -l rack=r1"} {
			if got := harness.Run(t, c.Flags(strings.Fields(command)...)...); !strings.Contains(got.Stderr, "upgrade it") {
				t.Errorf("%s = %+v, want advice to upgrade", command, got)
			}
		}
	})
}
