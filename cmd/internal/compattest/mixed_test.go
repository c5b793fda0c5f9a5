package compattest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestWorkersAndCoordinatorsOfDifferentReleasesUnderstandEachOther(t *testing.T) {
	t.Parallel()
	EachRelease(t, func(t *testing.T, release Release) {
		for _, source := range []string{"REDIS", "ETCD", "DIRECT"} {
			t.Run(source+" from a released worker", func(t *testing.T) { joinAndLeave(t, source, release.Program(t), harness.ThisBuild) })
			t.Run(source+" to a released coordinator", func(t *testing.T) { joinAndLeave(t, source, harness.ThisBuild, release.Program(t)) })
		}
	})
}

// joinAndLeave has no poll and no timeout, so only a hint and a goodbye can bring news.
func joinAndLeave(t *testing.T, source string, worker, coordinator harness.Program) {
	t.Parallel()
	c := harness.NewCoordinator(t, "--poll-interval", "1h", "--direct-timeout", "1h")
	c.Program = coordinator
	flags := []string{"--coordinator", c.URL, "--api-secret", harness.Secret}
	switch source {
	case "REDIS":
		flags = []string{"--discovery", redistest.Start(t).URL()}
	case "ETCD":
		flags = []string{"--discovery", etcdtest.Start(t).URL()}
	}
	if source == "DIRECT" {
		c.Start()
	} else {
		c.Start(flags...)
		c.Await("hints to flow", func() bool {
			backends, _ := at(ask(t, c, `{ discoveryStatus { backends { hints } } }`), "discoveryStatus", "backends").([]any)
			return len(backends) == 1 && at(backends[0], "hints") != nil
		})
		refresh(t, c) // so that no listing is under way
	}

	process := worker.StartWorker(t, "edge", slices.Concat(flags, everySpecFlag, []string{"--heartbeat", "1h"})...)
	worker.Start(t, slices.Concat(wildcardWorker, flags)...)
	awaitField(t, c, "edge", "status", "ALIVE")
	awaitField(t, c, "wildcard", "status", "ALIVE")
	refresh(t, c)
	got := ask(t, c, `{ discoveryStatus { rejectedRecordCount bareRecordCount }
		wildcard: worker(authority: "wildcard") { frontendMode wildcardDomain wildcardTrafficPort }
		edge: worker(authority: "edge") {
		hostname apiPort protocol frontendMode tlsListen tlsAdvertised portRange { start end } acceptedTraffics filteredAppsOnly
		appFilters { key value } instances { source labels { key value } prometheusAddress } } }`)
	want := decode(t, `{"discoveryStatus": {"rejectedRecordCount": 0, "bareRecordCount": 0},
		"wildcard": {"frontendMode": "WILDCARD_DOMAIN", "wildcardDomain": ".apps.test", "wildcardTrafficPort": 8444},
		"edge": {"hostname": "edge.test", "apiPort": 8443, "protocol": "HTTP2", "frontendMode": "PORT", "tlsListen": true, "tlsAdvertised": true,
		"portRange": {"start": 10205, "end": 10300}, "acceptedTraffics": ["INFERENCE"], "filteredAppsOnly": true,
		"appFilters": [{"key": "session.domain_name", "value": "a,'b'"}],
		"instances": [{"source": "`+source+`", "labels": [{"key": "rack/row", "value": "7 \"é\""}], "prometheusAddress": "metrics.test:9100"}]}}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("fleet (-want +got):\n%s", diff)
	}

	harness.Terminate(t, process)
	awaitField(t, c, "edge", "status", "LOST")
	if reason := workerField(t, c, "edge", "statusReason"); reason != "UNREGISTERED" {
		t.Errorf("reason = %v, want a goodbye", reason)
	}
}

// ourTables leaves out the migrator's.
const ourTables = `SELECT string_agg(tablename, ' ') FROM pg_tables WHERE tablename LIKE 'rollcall\_%' AND tablename NOT LIKE 'rollcall\_migration%'`

func TestAReleaseThatStillRunsDestroysNothingOfALaterOne(t *testing.T) {
	onEachDatabase(t, []string{onPostgres, attached}, func(t *testing.T, release Release, f *fleet) {
		// The release connects and writes before the migration, and then follows.
		first := f.coordinator(release.Program(t))
		awaitLeading(t, first)
		old := f.coordinator(release.Program(t))
		f.asInstance(old, http.MethodPut, "veteran", "first")
		current := f.coordinator(harness.ThisBuild)
		current.Stop()
		old.Pause()
		first.Stop()
		current.Start()
		awaitLeading(t, current)
		old.Resume()
		f.populate(current)
		current.Stop()

		// A nullable column in every table stands for the migrations yet to come.
		tables := strings.Fields(f.postgres.Text(t, ourTables))
		for _, table := range tables {
			f.postgres.Exec(t, "ALTER TABLE "+table+" ADD COLUMN later text; UPDATE "+table+" SET later = 'fact'")
		}
		// The fields that are left out record the rewrites below, or are Backend.AI's.
		question := `{ workers { nodes ` + everyField(currentSchema(t), "Worker", "apps", "history", "updatedAt", "lastSeenAt") + ` } }`
		facts := func() map[string]any {
			found := map[string]any{}
			for _, worker := range at(ask(t, current, question), "workers", "nodes").([]any) {
				found[at(worker, "authority").(string)] = worker
			}
			for _, table := range tables {
				found["later facts in "+table] = f.postgres.Text(t, "SELECT count(later) FROM "+table)
			}
			return found
		}
		old.Pause()
		current.Start()
		want := facts()
		current.Stop()

		old.Resume()
		awaitLeading(t, old)
		for authority, worker := range want {
			if at(worker, "cordoned") == false {
				ask(t, old, fmt.Sprintf(`mutation { cordonWorker(authority: %[1]q, reason: "rewrite") { worker { id } }
					uncordonWorker(authority: %[1]q) { worker { id } } }`, authority))
			}
		}
		f.asInstance(old, http.MethodPut, "cordoned", "passing")
		f.asInstance(old, http.MethodDelete, "cordoned", "passing")
		latecomer := old.Program.StartWorker(t, "latecomer", "--discovery", f.redis.URL(), "--heartbeat", "1h")
		awaitField(t, old, "latecomer", "status", "ALIVE")

		current.Start() // as a follower, since a leader would repair what it could
		got := facts()
		delete(got, "latecomer")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("after the release rewrote every worker (-before +after):\n%s", diff)
		}
		// The release added this one's rows, with nothing in any later table or column.
		old.Stop()
		awaitLeading(t, current)
		harness.Terminate(t, latecomer)
		awaitField(t, current, "latecomer", "status", "LOST")
	})
}
