package main_test

import (
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// refuse checks the exit status and the words of a command that must fail.
func refuse(t *testing.T, status int, words string, args ...string) {
	t.Helper()
	result := harness.Run(t, args...)
	if wantText(t, result.Stderr, words); result.Status != status {
		t.Errorf("rollcall %s: status %d, want %d", args[0], result.Status, status)
	}
}

func TestWithoutAttachAppsAreUnknownAndNoDrainSucceeds(t *testing.T) {
	t.Parallel()
	c := harness.StartCoordinator(t)
	c.Register("edge-1", 10201)
	refuse(t, 2, "--attach", c.Flags("apps", "edge-1")...)
	refuse(t, 1, "cannot know of apps", c.Flags("drain", "edge-1")...)
	if c.AwaitWorker("edge-1", "ALIVE").Cordoned {
		t.Error("a drain that was refused left a cordon")
	}
}

func TestADrainWarnsWaitsAndNoticesALiftedCordon(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t).LoadBackendAI(t, pgtest.FromModels)
	c := harness.StartCoordinator(t, "--database", database.URL(), "--attach", "--backendai-redis", redistest.Start(t).URL())
	c.AwaitWorker(pgtest.PortWorker, "ALIVE")
	result := harness.Run(t, c.Flags("drain", pgtest.PortWorker, "--wait", "0")...)
	wantText(t, result.Stdout+result.Stderr, "still has 1 app", "no worker for new apps of one kind\" protocol=http traffic=interactive")
	if result.Status != 1 || strings.Contains(result.Stderr, "inference") {
		t.Errorf("status %d:\n%s", result.Status, result.Stderr)
	}
	drain := harness.Start(t, c.Flags("drain", pgtest.PortWorker)...)
	drain.Await("progress", func() bool { return strings.Contains(drain.Stderr(), "1 app on 1 worker") })
	succeed(t, c.Flags("uncordon", pgtest.PortWorker)...)
	if drain.Wait() != 1 || !strings.Contains(drain.Stderr(), "lost its cordon") {
		t.Errorf("the drain ended with %s", drain.Output())
	}

	succeed(t, c.Flags("cordon", pgtest.PortWorker, "--reason", "disk", "--for", "1h")...)
	refuse(t, 1, "ends by itself: disk", c.Flags("drain", pgtest.PortWorker)...)
	succeed(t, c.Flags("cordon", pgtest.PortWorker, "--reason", "disk")...)
	refuse(t, 1, "keeps the cordon that it has", c.Flags("drain", pgtest.PortWorker, "--wait", "0")...)
	wantText(t, succeed(t, c.Flags("workers", pgtest.PortWorker)...), "disk")

	database.Exec(t, "UPDATE workers SET status = 'LOST', port_range = '{20000,20001}' WHERE authority = $1", pgtest.PortWorker)
	c.Await("a loss in mid-drain to be named", func() bool {
		return strings.Contains(c.Call("GET", "/metrics", nil), `rollcall_lost_worker_apps{authority="`+pgtest.PortWorker+`"} 1`)
	})
	wantText(t, succeed(t, c.Flags("apps", pgtest.PortWorker)...), "(stranded)")
}

func TestOnlyTheCommandLineWidensAnActionOrChoosesAKey(t *testing.T) {
	t.Parallel()
	c := harness.StartCoordinator(t)
	c.Register("edge-1", 10201)
	c.Deregister(c.Register("edge-2", 10201))
	config := writeFile(t, "selector = 'rack=r1'\nyes = true\nforce = true\napi-secret = 'master'\n")
	refuse(t, 2, "<authority>: is missing", c.Flags("cordon", "--config", config)...)
	refuse(t, 2, "exactly one", "token", "--subject", "al", "--config", config)
	refuse(t, 2, "is not a label", c.Flags("cordon", "-l", "")...)
	refuse(t, 2, "is not one label", c.Flags("workers", "-l", "rack=r1,rack=r2")...)
	refuse(t, 2, "is not one label", c.Flags("workers", "-l", "rack = r1")...)
	refuse(t, 1, "edge-1 is ALIVE", c.Flags("archive", "edge-1", "edge-2", "--yes")...)
	refuse(t, 2, "is empty", c.Flags("cordon", "--worker-version", "", "edge-1")...)
	refuse(t, 1, `no worker matches "edge-3"`, c.Flags("cordon", "edge-1", "edge-3")...)
	wantText(t, succeed(t, c.Flags("archive", "--lost-for", "0", "--config", config)...), "edge-2")
	if s := c.AwaitStatus("the status", leads); s.CordonedWorkers+s.ArchivedLostWorkers != 0 {
		t.Errorf("something was changed: %+v", s)
	}
	for _, filter := range []string{"{}", "{authority: [], status: ALIVE}", `{search: ""}`} {
		if err := c.Client.Do(t.Context(), `mutation { cordonWorkers(filter: `+filter+`, reason: "") { changed } }`, nil, nil); client.Code(err) != client.BadUserInput {
			t.Errorf("a cordon of %s: %v", filter, err)
		}
	}

	succeed(t, c.Flags("archive", "--lost-for", "0", "--yes")...)
	if table := succeed(t, c.Flags("workers")...); strings.Contains(table, "edge-2") {
		t.Errorf("the table shows an archived worker:\n%s", table)
	}
	wantText(t, succeed(t, c.Flags("workers", "-o", "json")...), `"archived": true`)
	wantText(t, c.Call("GET", "/api/worker", nil), "edge-2")
}

func TestTheCommandLineKeepsAColleaguesCordon(t *testing.T) {
	t.Parallel()
	c := harness.StartCoordinator(t, "--operator-token", "to-operate")
	c.Register("edge-1", 10201)
	al := strings.TrimSpace(succeed(t, "token", "--subject", "al", "--operator-token", "to-operate"))
	succeed(t, "cordon", "edge-1", "--reason", "disk", "--url", c.URL, "--token", al)
	refuse(t, 2, "is a JWT", "token", "--subject", "bo", "--operator-token", al)
	refuse(t, 1, "cordoned already: disk, by al", c.Flags("cordon", "edge-1")...)
	wantText(t, succeed(t, c.Flags("cordon", "edge-1", "--force")...), "by api-secret")
}
