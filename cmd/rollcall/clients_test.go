package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestClientsOperateTheFleet(t *testing.T) {
	t.Parallel()
	const readToken = "a-read-token-for-the-clients-test"
	c := harness.StartCoordinator(t, "--direct-timeout", "1h", "--read-token", readToken)
	run := func(args ...string) string { t.Helper(); return succeed(t, c.Flags(args...)...) }
	if got := run("workers", "-o", "json"); got != "[]\n" {
		t.Errorf("an empty fleet = %q, want an empty list", got)
	}
	c.Register("edge-1", 10201)
	c.Deregister(c.Register("edge-2", 10201))

	wantText(t, run("cordon", "edge-1", "--reason", "new \x1b[2J kernel", "--for", "1h"), `edge-1 is cordoned: new \x1b[2J kernel (until`)
	wantText(t, run("workers"), "edge-1.test:10201 http 10205-10300 0/96 1 direct cordoned", "edge-2 LOST", "unregistered")
	wantText(t, run("workers", "edge-2"), "its last instance said goodbye. This was expected")
	for filter, want := range map[string]string{
		"--status LOST,terminated": "edge-2", "--cordoned": "edge-1", "--cordoned=false": "edge-2", "--search GE-1": "edge-1",
		"--mode WILDCARD_DOMAIN --app-protocol http2": "",
		"--can-take-app": "", "--mode wildcard": "", "--app-protocol h2": "", "--source direct --traffic inference --direct-only": "edge-1",
	} {
		var got []string
		for _, w := range decodeJSON[[]client.Worker](t, run(strings.Fields("workers -o json "+filter)...)) {
			got = append(got, w.Authority)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("workers %s = %v, want %s", filter, got, want)
		}
	}
	if w := decodeJSON[client.Worker](t, run("uncordon", "edge-1", "--output", "json")); w.Cordoned || !w.CanTakeApp {
		t.Errorf("after uncordon: %+v, want a worker that can take an app", w)
	}
	wantText(t, run("retire", "edge-2"), "edge-2 is TERMINATED")
	wantText(t, run("history", "edge-1", "--since", "1h"), "edge-1 ALIVE registered (direct)", `cordoned: new \x1b[2J kernel`, "cordon lifted")
	wantStory(t, decodeJSON[[]client.Event](t, run("history", "--kind", "status", "--limit", "2", "-o", "json")),
		"edge-2 LOST UNREGISTERED", "edge-2 TERMINATED RETIRED")
	wantText(t, run("refresh"), "0 added, 0 updated")
	wantText(t, run("status"), "1 alive, 0 lost, 1 terminated", "enabled, needed by 1 worker")
	succeed(t, "workers", "--url", c.URL+"/graphql", "--token-file", writeFile(t, readToken+"\n"))

	for args, want := range map[string]string{
		"workers":                                       "--token",
		"watch --token wrong":                           "--token",
		"retire edge-1 --token " + readToken:            "API secret",
		"cordon edge-9 --token " + harness.Secret:       "`rollcall workers` lists",
		"workers edge-9 --token " + readToken:           "no worker matches",
		"history edge-9 --token " + readToken:           "no worker matches",
		"watch --after otherlog-1 --token " + readToken: "expired",
	} {
		if result := harness.Run(t, strings.Fields(args+" --url "+c.URL)...); result.Status != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s = %+v, want status 1 and %q", args, result, want)
		}
	}
}

func TestClientsTellACrashFromAPlannedStop(t *testing.T) {
	t.Parallel()
	store := redistest.Start(t)
	c := harness.StartCoordinator(t, "--discovery", store.URL())
	run := func(args ...string) string { t.Helper(); return succeed(t, c.Flags(args...)...) }
	watch := harness.Start(t, c.Flags("watch")...)
	watch.Await("the watch to begin", func() bool { return strings.Contains(watch.Stderr(), "watching") })
	id := c.Register("stopped", 10201)
	for range 2 {
		harness.StartWorker(t, "pair", "--discovery", store.URL())
		c.AwaitWorker("pair", "ALIVE")
	}
	c.Await("an instances event", func() bool { return strings.Contains(run("history", "--kind", "instances"), "2 live instances") })
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer proxy.Close()
	sidecar := harness.StartWorker(t, "edge", "--discovery", store.URL(), "--health-url", proxy.URL+"/status")
	c.AwaitWorker("edge", "ALIVE")
	c.Deregister(id)
	proxy.Close()
	c.AwaitStatus("the loss", func(s client.Status) bool { return s.LostWorkers == 2 && s.UnexpectedlyLostWorkers == 1 })

	const loss, excuse = "edge LOST refused (redis), was ALIVE, unexpected: its announcer's probe was refused", "edge LOST the stop was meant"
	wantText(t, run("workers"), "redis unexpected,refused", "direct unregistered")
	wantText(t, run("status"), "Lost unexpectedly 1;")
	if got := decodeJSON[[]client.Worker](t, run("workers", "--lost-unexpectedly", "-o", "json")); len(got) != 1 || got[0].Authority != "edge" || !got[0].LostUnexpectedly {
		t.Errorf("workers --lost-unexpectedly = %+v, want only edge", got)
	}

	harness.Terminate(t, sidecar)
	c.AwaitStatus("the goodbye", func(s client.Status) bool { return s.UnexpectedlyLostWorkers == 0 })
	wantText(t, run("workers"), "redis refused")
	wantText(t, run("history"), loss, excuse)
	watch.Await("the excuse", func() bool { return strings.Contains(watch.Stdout(), "meant") })
	if wantText(t, watch.Stdout(), loss, excuse); strings.Contains(watch.Stdout(), "live instances") {
		t.Errorf("watch shows other instances events too:\n%s", watch.Stdout())
	}
	wantStory(t, decodeJSON[[]client.Event](t, run("history", "edge", "-o", "json")), "edge ALIVE DISCOVERED", "edge LOST REFUSED")
}

func TestMistakesAreNamedWithTheirFix(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"coordinator --listen 10200":      "is not a host and port",
		"coordinator --database fleet.db": "postgres://user:password@host",
	} {
		if result := harness.Run(t, strings.Fields(args)...); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s = %+v, want status 2 and %q", args, result, want)
		}
	}
}

func TestListingsCoverEveryPage(t *testing.T) {
	t.Parallel()
	const size = 510
	c := harness.StartCoordinator(t, "--direct-timeout", "1h")
	for n := range size {
		c.Register(fmt.Sprintf("edge-%03d", n), 10201)
	}
	workers := decodeJSON[[]client.Worker](t, succeed(t, c.Flags("workers", "-o", "json")...))
	events := decodeJSON[[]client.Event](t, succeed(t, c.Flags("history", "--limit", "0", "-o", "json")...))
	if len(workers) != size || len(events) != size {
		t.Fatalf("%d workers and %d events, want %d of each", len(workers), len(events), size)
	}
	for n := range size {
		if want := fmt.Sprintf("edge-%03d", n); workers[n].Authority != want || events[n].Authority != want {
			t.Fatalf("item %d = %s and %s, want %s", n, workers[n].Authority, events[n].Authority, want)
		}
	}
}

func TestWatchResumesAcrossARestart(t *testing.T) {
	t.Parallel()
	c := harness.StartCoordinator(t, "--direct-timeout", "1h")
	c.Register("before", 10201)
	watch := harness.Start(t, c.Flags("watch", "-o", "json")...)
	watch.Await("the watch to begin", func() bool { return strings.Contains(watch.Stderr(), "watching") })
	printed := func(lines int) func() bool {
		return func() bool { return strings.Count(watch.Stdout(), "\n") >= lines }
	}
	id := c.Register("edge-1", 10201)
	watch.Await("the first event", printed(1))

	watch.Pause() // so that these events come while it is certainly not connected
	c.Kill()
	c.Start()
	c.Deregister(id)
	c.Register("edge-2", 10201)
	watch.Resume()
	watch.Await("the events that it missed", printed(3))
	harness.Terminate(t, watch)

	var events []client.Event
	for line := range strings.Lines(watch.Stdout()) {
		events = append(events, decodeJSON[client.Event](t, line))
	}
	wantStory(t, events, "edge-1 ALIVE REGISTERED", "edge-1 LOST UNREGISTERED", "edge-2 ALIVE REGISTERED")

	later := harness.Start(t, c.Flags("watch", "edge-2", "--after", events[0].Cursor)...)
	later.Await("a line of the table", func() bool { return strings.Contains(later.Stdout(), "\n") })
	wantText(t, strings.Split(later.Stdout(), "\n")[0], "edge-2 ALIVE registered (direct)")
}

func TestBashCompletesFlags(t *testing.T) {
	t.Parallel()
	script := `source <("$0" completion bash); COMP_WORDS=("$0" coordinator --poll); COMP_CWORD=2; _rollcall; echo "${COMPREPLY[@]}"`
	output, err := exec.Command(adaptertest.Program(t, "bash"), "-c", script, harness.Binary(t)).CombinedOutput()
	if err != nil || string(output) != "--poll-interval\n" {
		t.Errorf("completion = %q, %v; want --poll-interval", output, err)
	}
}
