package main_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func listening(s client.Status) bool {
	return s.Health == "HEALTHY" && len(s.Backends) == 1 && s.Backends[0].Hints != nil && s.Backends[0].Hold == nil
}

// awaitHints returns once hints flow, and no listing is under way to overtake one.
func awaitHints(t *testing.T, c *harness.Coordinator) {
	t.Helper()
	// The first refresh also replaces the report of an earlier leader.
	for range 2 {
		c.Await("a refresh while hints flow", func() bool {
			refresh, err := c.Client.Refresh(t.Context(), true)
			return err == nil && listening(refresh.Status)
		})
	}
}

// No listing comes after the first, so each event has one possible cause: only
// the goodbye can end a record that lives for hours, and only its deadline one
// whose worker was killed.
func TestAWorkersLifeIsSeenWithoutPolling(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, store discoveryStore, source string) {
		spec := []string{
			"--discovery", store.URL(), "--api-port", "8443", "--protocol", "h2", "--tls-listen", "--tls-advertised",
			"--accepted-traffics", "inference", "--app-filter", "session.domain_name=a,b", "--filtered-apps-only",
		}
		worker := harness.StartWorker(t, "edge-1", append(spec, "--heartbeat", "1h")...)
		c := harness.StartCoordinator(t, "--database", pgtest.Start(t).URL(), "--discovery", store.URL(), "--poll-interval", "1h", "--loss-grace", "1s")

		first := c.AwaitWorker("edge-1", "ALIVE")
		want := client.Worker{
			Authority: "edge-1", Status: "ALIVE", StatusReason: new("DISCOVERED"), CanTakeApp: true, Nodes: 1, DiscoverySources: []string{source},
			Hostname: "edge-1.test", APIPort: 8443, Protocol: "HTTP2", TLSListen: true, TLSAdvertised: true,
			FrontendMode: "PORT", PortRange: &client.PortRange{Start: 10205, End: 10300}, AvailableSlots: new(96),
			AcceptedTraffics: []string{"INFERENCE"}, FilteredAppsOnly: true, AppFilters: []client.AppFilter{{Key: "session.domain_name", Value: "a,b"}},
		}
		varying := cmpopts.IgnoreFields(want, "ID", "RowID", "StatusChangedAt", "StatusExplanation", "Instances", "LastSeenAt", "CreatedAt", "UpdatedAt")
		if diff := cmp.Diff(want, first, varying, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("worker (-want +got):\n%s", diff)
		}
		awaitHints(t, c)

		seen := c.Record("STATUS")
		harness.Terminate(t, worker)
		seen.Await(1)
		worker = harness.StartWorker(t, "edge-1", append(spec, "--heartbeat", "500ms", "--ttl", "6s")...)
		seen.Await(2)
		worker.Kill()
		seen.Await(3)
		harness.StartWorker(t, "edge-1", append(spec, "--heartbeat", "1h")...)
		wantStory(t, seen.Await(4), "edge-1 LOST UNREGISTERED", "edge-1 ALIVE RECOVERED", "edge-1 LOST MISSING", "edge-1 ALIVE RECOVERED")

		if last := c.AwaitWorker("edge-1", "ALIVE"); last.RowID != first.RowID || !last.CreatedAt.Equal(first.CreatedAt) {
			t.Errorf("row = %s of %v, want the first: %s of %v", last.RowID, last.CreatedAt, first.RowID, first.CreatedAt)
		}
		wantText(t, c.Stderr(), "authority=edge-1", "reason=UNREGISTERED", "source="+source)
		c.Stop()
	})
}

func TestAStoppedStoreChangesNoStatusAndIsNamed(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, store discoveryStore, _ string) {
		flags := []string{"--database", pgtest.Start(t).URL(), "--discovery", store.URL(), "--poll-interval", "200ms"}
		c := harness.StartCoordinator(t, flags...)
		worker := harness.StartWorker(t, "edge-1", "--discovery", store.URL(), "--heartbeat", "1h")
		c.AwaitWorker("edge-1", "ALIVE")
		seen := c.Record("STATUS")
		failing := func(s client.Status) bool {
			return s.Health != "HEALTHY" && len(s.Backends) == 1 && s.Backends[0].LastError != nil
		}

		store.Stop()
		c.AwaitStatus("the outage to show", failing)
		if result := harness.Run(t, c.Flags("refresh", "--force")...); result.Status != 1 {
			t.Errorf("refresh during the outage = %+v, want status 1", result)
		}
		c.Stop()
		c.Start() // ready although the store is down
		status := c.AwaitStatus("the outage to show after a restart", failing)
		if result := harness.Run(t, c.Flags("status", "--check")...); result.Status != 1 {
			t.Errorf("status --check during the outage = %+v, want status 1", result)
		} else {
			wantText(t, result.Stdout, status.Backends[0].Address, "1 alive, 0 lost")
		}

		store.Restart()
		c.AwaitStatus("the backend to answer", func(s client.Status) bool { return len(s.Backends) == 1 && s.Backends[0].LastError == nil })
		worker.Kill()
		if _, err := c.Client.Retire(t.Context(), "edge-1"); err != nil {
			t.Fatal(err)
		}
		wantStory(t, seen.Await(1), "edge-1 TERMINATED RETIRED") // and nothing before it
	})
}
