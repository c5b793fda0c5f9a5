package main_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

var welcome = regexp.MustCompile(`(?s)Playground +(\S+)/playground.*\n +(\S+ worker [^\n]+)\n`)

func startDev(t *testing.T, env []string, args ...string) (dev *adaptertest.Process, api *client.Client, join string) {
	t.Helper()
	dev = harness.StartWithEnv(t, env, append([]string{"dev", "--listen", "127.0.0.1:0", "--etcd-listen", "127.0.0.1:0"}, args...)...)
	dev.Await("the welcome", func() bool { return welcome.MatchString(dev.Stdout()) })
	printed := welcome.FindStringSubmatch(dev.Stdout())
	wantText(t, dev.Stderr(), printed[1])
	api, err := client.New(client.Config{URL: printed[1]})
	if err != nil {
		t.Fatal(err)
	}
	return dev, api, printed[2]
}

func TestDevShowsWorkersComingAndGoingAndHowToJoin(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	dev, api, join := startDev(t, []string{"TMPDIR=" + scratch})
	adaptertest.StartProcess(t, adaptertest.Command{Path: adaptertest.Program(t, "sh"), Args: []string{"-c", "exec " + join}})

	var story []string
	dev.Await("workers to join, leave, crash, hang and return", func() bool {
		events, _ := api.History(t.Context(), &client.WorkerEventFilter{Kind: []string{"STATUS"}}, 0)
		story = nil
		for _, e := range events {
			story = append(story, e.Authority+" "+*e.Reason)
		}
		return !slices.ContainsFunc(
			[]string{"my-worker DISCOVERED", "demo-1 DISCOVERED", "demo-2 UNREGISTERED", "demo-2 RECOVERED", "demo-3 REFUSED", "demo-4 UNRESPONSIVE"},
			func(want string) bool { return !slices.Contains(story, want) })
	})
	if count := strings.Count(strings.Join(story, "\n"), "demo-1 "); count != 1 {
		t.Errorf("demo-1 has %d events, want it to stay up: %v", count, story)
	}
	harness.Terminate(t, dev)
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("temporary data left = %v, %v; want none", left, err)
	}
}

func TestDevKeepsItsDataInADataDir(t *testing.T) {
	t.Parallel()
	dir := t.TempDir() + "/new data"
	dev, api, _ := startDev(t, nil, "--data-dir", dir, "--demo-workers", "1")
	var before *client.Worker
	dev.Await("demo-1", func() bool { before, _ = api.Worker(t.Context(), "demo-1"); return before != nil })
	harness.Terminate(t, dev)

	_, api, _ = startDev(t, nil, "--data-dir", dir, "--demo-workers", "0")
	if after, err := api.Workers(t.Context(), nil); err != nil || len(after) != 1 || after[0].ID != before.ID {
		t.Errorf("workers after a restart = %+v, %v; want only %s", after, err, before.ID)
	}
}
