package compattest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func onEachDatabase(t *testing.T, databases []string, test func(*testing.T, Release, *fleet)) {
	t.Parallel()
	EachRelease(t, func(t *testing.T, release Release) {
		for _, database := range databases {
			t.Run(database, func(t *testing.T) { t.Parallel(); test(t, release, newFleet(t, database)) })
		}
	})
}

// questions read every stored fact, and each column that serves a filter or an order.
func questions(schema *ast.Schema, pageCursor any) []string {
	all := []string{
		`{ workers { count eventCursor nodes ` + everyField(schema, "Worker") + ` } }`,
		`{ workers { nodes { availability { flaps periods { status reason } } } } }`,
		`{ workerHistory(first: 1000) { count nodes ` + everyField(schema, "WorkerEvent") + ` } }`,
		`{ workerHistory(filter: {authority: ["stale", "pair"], status: [LOST]}) { nodes { cursor } } }`,
		`{ discoveryStatus { aliveWorkers lostWorkers terminatedWorkers cordonedWorkers rejectedRecordCount bareRecordCount
			migration ` + everyField(schema, "DiscoveryMigration") + ` } }`,
	}
	listings := []string{fmt.Sprintf("first: 3, after: %q", pageCursor)}
	for _, filter := range []string{
		"status: [LOST]", "source: [REDIS]", "source: [ETCD]", "source: [DIRECT]", "protocol: [HTTP2]", "frontendMode: [WILDCARD_DOMAIN]",
		"traffic: [INTERACTIVE]", "traffic: [INFERENCE]", `search: "sHARED"`, `search: "ORDON"`, "cordoned: true", "canTakeApp: true", "directOnly: true",
	} {
		listings = append(listings, "filter: {"+filter+"}")
	}
	for _, field := range schema.Types["WorkerOrderField"].EnumValues {
		listings = append(listings, "orderBy: [{field: "+field.Name+", direction: DESC}]")
	}
	for _, arguments := range listings {
		all = append(all, "{ workers("+arguments+") { nodes { authority } } }")
	}
	return all
}

// keepOnly drops the keys of got that want lacks, since a reply may gain fields.
func keepOnly(want, got any) {
	switch got := got.(type) {
	case map[string]any:
		wanted, _ := want.(map[string]any)
		for key, field := range got {
			if counterpart, known := wanted[key]; known {
				keepOnly(counterpart, field)
			} else {
				delete(got, key)
			}
		}
	case []any:
		wanted, _ := want.([]any)
		for i := range min(len(got), len(wanted)) {
			keepOnly(wanted[i], got[i])
		}
	}
}

// replay returns the events after cursor, up to the present.
func replay(t *testing.T, c *harness.Coordinator, cursor string) (events []any) {
	t.Helper()
	head := eventCursor(t, c)
	ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
	defer cancel()
	const subscription = `subscription($after: String) { workerChanged(after: $after) { cursor event { kind authority status occurredAt } } }`
	for data, err := range c.Client.Subscribe(ctx, subscription, client.Variables{"after": cursor}) {
		if must(t, err); data == nil {
			continue
		}
		event := at(decode(t, string(data)), "workerChanged")
		if events = append(events, event); at(event, "cursor") == head {
			break
		}
	}
	return events
}

func TestAReleasesDatabaseGivesTheSameAnswers(t *testing.T) {
	onEachDatabase(t, []string{onSQLite, onPostgres, attached}, func(t *testing.T, release Release, f *fleet) {
		c := f.coordinator(release.Program(t))
		awaitLeading(t, c)
		earlyCursor := eventCursor(t, c)
		f.populate(c)
		f.webhook.catchUp(t, c)
		f.webhook.refusing.Store(true)
		f.asInstance(c, http.MethodPut, "undelivered", "first")

		pageCursor := at(ask(t, c, `{ workers(first: 3) { pageInfo { endCursor } } }`), "workers", "pageInfo", "endCursor")
		asked := questions(parseSchema(t, release.Read(t, schemaFile)), pageCursor)
		answersOf := func(program harness.Program) map[string]any {
			c.Stop()
			c.Program = program
			c.Start()
			awaitLeading(t, c)
			answers := map[string]any{"subscription": replay(t, c, earlyCursor)}
			for _, question := range asked {
				answers[question] = ask(t, c, question)
			}
			for _, path := range []string{"/api/worker", "/v1/api/worker", "/metrics/service_discovery"} {
				answers[path] = call(t, http.MethodGet, c.URL+path, "")
			}
			return answers
		}
		// The release restarts too, since a stop saves the latest heartbeats.
		want, lastCursor := answersOf(release.Program(t)), eventCursor(t, c)
		got := answersOf(harness.ThisBuild)
		keepOnly(want, got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("answers (-release +this build):\n%s", diff)
		}

		// What no answer shows must still take effect: a goodbye, a host's ports and the log's head.
		f.asInstance(c, http.MethodPatch, "departed", "said-goodbye")
		f.asInstance(c, http.MethodPut, "newcomer", "first")
		if events := replay(t, c, lastCursor); len(events) != 1 || at(events[0], "event", "authority") != "newcomer" {
			t.Errorf("after the release's last cursor came %v, want only the newcomer", events)
		}
		warnings := fmt.Sprint(ask(t, c, `{ worker(authority: "newcomer") { warnings { code subjects } } }`))
		if !strings.Contains(warnings, "PORT_OVERLAP") || !strings.Contains(warnings, "undelivered") {
			t.Errorf("warnings = %s, want an overlap with a worker that the release stored", warnings)
		}
		f.webhook.refusing.Store(false)
		f.wantWholeLogDelivered(c)
	})
}

func (f *fleet) wantWholeLogDelivered(c *harness.Coordinator) {
	var want, got []any
	for _, event := range at(ask(f.t, c, `{ workerHistory(first: 1000, direction: ASC) { nodes { cursor } } }`), "workerHistory", "nodes").([]any) {
		want = append(want, at(event, "cursor"))
	}
	for _, body := range f.webhook.catchUp(f.t, c) {
		got = append(got, at(body, "data", "cursor"))
	}
	// A stop may cut a delivery short, and that one event then comes again.
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		f.t.Errorf("webhook deliveries (-log +delivered):\n%s", diff)
	}
}

func TestABridgeResumesFromAReleasesFile(t *testing.T) {
	onEachDatabase(t, []string{attached}, func(t *testing.T, release Release, f *fleet) {
		c := f.coordinator(release.Program(t))
		address, flags := f.bridgeFlags(c)
		startWorker := func() (url string, circuits any) {
			url = "http://" + address + "/api/worker"
			url += fmt.Sprint("/", at(call(t, http.MethodPut, url, registration(pgtest.PortWorker)), "id"))
			return url, call(t, http.MethodGet, url+"/circuits", "")
		}
		bridge := release.Program(t).Start(t, flags...)
		url, want := startWorker()
		call(t, http.MethodPatch, url, "")
		awaitField(t, c, pgtest.PortWorker, "mirrored", false)
		records := fmt.Sprint(f.redis.Do("KEYS", recordPrefix+"*"))
		harness.Terminate(t, bridge)
		c.Stop()

		f.redis.Do("FLUSHALL")
		harness.Start(t, flags...)
		call(t, http.MethodPatch, url, "") // under the id that the release gave the worker
		adaptertest.Eventually(t, "the same instance to be announced", func() bool { return fmt.Sprint(f.redis.Do("KEYS", recordPrefix+"*")) == records })
		url, got := startWorker()
		if !cmp.Equal(want, got) || !strings.Contains(fmt.Sprint(got), pgtest.PortCircuitID) {
			t.Errorf("circuits with no coordinator = %v, want the release's copy: %v", got, want)
		}
		call(t, http.MethodDelete, url, "") // which only the bridge is there to answer
	})
}
