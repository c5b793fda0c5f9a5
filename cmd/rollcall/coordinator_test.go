package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

const webhookSecret = "whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNoaHVzaGh1c2g="

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTwoCoordinatorsShareOnePostgreSQL(t *testing.T) {
	t.Parallel()
	store := etcdtest.Start(t).URL()
	flags := []string{"--database", pgtest.Start(t).URL(), "--discovery", store, "--direct-timeout", "1h", "--poll-interval", "1h"}
	first := harness.StartCoordinator(t, flags...)
	first.AwaitStatus("the first to lead", func(s client.Status) bool { return s.Leader })
	second := harness.StartCoordinator(t, flags...)
	onFirst, onSecond := first.Record("STATUS"), second.Record("STATUS")

	worker := harness.StartWorker(t, "edge-1", "--discovery", store)
	onSecond.Await(1)
	second.Register("direct-1", 10201)
	onFirst.Await(2)
	awaitHints(t, second) // a follower hears of them, and gets its refresh, from the leader

	first.Kill()
	second.AwaitStatus("the second to take over", func(s client.Status) bool { return s.Leader })
	awaitHints(t, second)
	harness.Terminate(t, worker)
	second.AwaitWorker("edge-1", "LOST")
	first.Start()
	for _, seen := range []*harness.Recording{onFirst, onSecond} {
		wantStory(t, seen.Await(3), "edge-1 ALIVE DISCOVERED", "direct-1 ALIVE REGISTERED", "edge-1 LOST UNREGISTERED")
	}
}

func TestCoordinatorIsLiveButNotReadyWithoutItsDatabase(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	c := harness.NewCoordinator(t, "--database", database.URL())
	database.Stop()
	c.Launch()
	if got := c.Probe("/health/readyz"); got != http.StatusServiceUnavailable {
		t.Errorf("readyz without a database = %d, want 503", got)
	}
	c.AwaitStatus("the status to name the database", func(s client.Status) bool { return s.DatabaseError != nil })
	wantText(t, c.Call(http.MethodGet, "/metrics", nil), "rollcall_database_up 0")
	database.Restart()
	c.Await("readiness", func() bool { return c.Probe("/health/readyz") == http.StatusOK })
	c.Stop()
}

func TestTheStatusSaysHowToSkipAnEventThatAWebhookRefuses(t *testing.T) {
	t.Parallel()
	var taken sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct{ Data struct{ Authority string } }
		if json.NewDecoder(r.Body).Decode(&event) != nil || event.Data.Authority == "refused" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		} else {
			taken.Store(event.Data.Authority, true)
		}
	}))
	t.Cleanup(receiver.Close)
	flags := []string{"--database", pgtest.Start(t).URL(), "--webhook", receiver.URL, "--webhook-secret-file", writeFile(t, webhookSecret), "--direct-timeout", "1h"}
	harness.StartCoordinator(t, flags...).AwaitStatus("the first to lead", leads)
	follower := harness.StartCoordinator(t, flags...)
	follower.Register("refused", 10201)
	follower.Register("next", 10201)
	follower.AwaitStatus("the refusal", func(s client.Status) bool { return s.Health == "DEGRADED" && len(s.WebhookErrors) == 1 })

	status := succeed(t, follower.Flags("status")...)
	wantText(t, status, "status 422")
	_, command, _ := strings.Cut(status, "`rollcall ")
	command, _, _ = strings.Cut(command, "`")
	succeed(t, follower.Flags(strings.Fields(command)...)...)
	follower.Await("the next event", func() bool { _, found := taken.Load("next"); return found })
}

func TestWebhooksArriveInOrderAcrossAFailureAndARestart(t *testing.T) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	if err != nil {
		t.Fatal(err)
	}
	var (
		mu       sync.Mutex
		accepted []string
		refused  int
		broken   bool
	)
	locked := func(f func() bool) func() bool {
		return func() bool { mu.Lock(); defer mu.Unlock(); return f() }
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // cut off by the restart
		}
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Errorf("signature: %v", err)
		}
		mu.Lock()
		defer mu.Unlock()
		if id := r.Header.Get("webhook-id"); broken {
			refused++
			w.WriteHeader(http.StatusBadGateway)
		} else if !slices.Contains(accepted, id) {
			accepted = append(accepted, id)
		}
	}))
	t.Cleanup(receiver.Close)

	c := harness.StartCoordinator(t, "--webhook", receiver.URL, "--webhook-secret-file", writeFile(t, webhookSecret+"\n"), "--direct-timeout", "1h")
	// A new endpoint starts at the end of the log, at a moment that we cannot see.
	warmups := 0
	c.Await("a first delivery", func() bool {
		warmups++
		c.Register(fmt.Sprint("warmup-", warmups), 10201)
		return locked(func() bool { return len(accepted) > 0 })()
	})
	locked(func() bool { broken = true; return true })()
	c.Deregister(c.Register("edge-1", 10201))
	c.Await("a retry", locked(func() bool { return refused >= 2 }))
	c.Stop()
	locked(func() bool { broken = false; return true })()
	c.Start()
	c.Register("edge-1", 10202)

	var want []string
	for _, e := range decodeJSON[[]client.Event](t, succeed(t, c.Flags("history", "--limit", "0", "-o", "json")...)) {
		want = append(want, e.Cursor)
	}
	c.Await("the last delivery", locked(func() bool { return slices.Contains(accepted, want[len(want)-1]) }))
	mu.Lock()
	defer mu.Unlock()
	if want = want[slices.Index(want, accepted[0]):]; !slices.Equal(accepted, want) {
		t.Errorf("delivered %v, want %v", accepted, want)
	}
}

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	ca := adaptertest.NewCA(t)
	server, user, address := ca.Issue("server"), ca.Issue("user"), adaptertest.FreeAddr(t)
	c := harness.Start(t, "coordinator", "--listen", address, "--tls-cert", server.CertFile, "--tls-key", server.KeyFile, "--tls-client-ca", ca.CertFile)
	anonymous := []string{"status", "--url", "https://" + address, "--server-ca", ca.CertFile}
	c.Await("an answer over TLS", func() bool {
		return harness.Run(t, slices.Concat(anonymous, []string{"--client-cert", user.CertFile, "--client-key", user.KeyFile})...).Status == 0
	})
	if result := harness.Run(t, anonymous...); result.Status != 1 {
		t.Errorf("without a certificate: %+v, want status 1", result)
	}
}

func TestProfilerIsOnlyOnItsOwnAddress(t *testing.T) {
	t.Parallel()
	profiler := adaptertest.FreeAddr(t)
	c := harness.StartCoordinator(t, "--pprof-listen", profiler)
	onAPI := c.Probe("/debug/pprof/heap")
	c.URL = "http://" + profiler
	if onOwn := c.Probe("/debug/pprof/heap"); onAPI != http.StatusNotFound || onOwn != http.StatusOK {
		t.Errorf("profile = %d on the API and %d on its own address, want 404 and 200", onAPI, onOwn)
	}
}

func TestNoSecretIsLoggedOrServed(t *testing.T) {
	t.Parallel()
	down := adaptertest.FreeAddr(t)
	stores := []string{"--discovery", "redis://app:hush@" + down + "/0", "--discovery", "etcd://app:hush@" + down + "/local", "--log-level", "debug"}
	c := harness.StartCoordinator(t, append(stores, "--read-token", "hush-read-token-0123456789",
		"--webhook", "http://app:hush@"+down+"/hush", "--webhook-secret", webhookSecret)...)
	worker := harness.StartWorker(t, "edge-1", append(stores, "--coordinator", c.URL, "--api-secret", harness.Secret)...)
	c.AwaitWorker("edge-1", "ALIVE")
	c.AwaitStatus("both backends to fail", func(s client.Status) bool {
		return len(s.Backends) == 2 && s.Backends[0].LastError != nil && s.Backends[1].LastError != nil
	})
	withoutDatabase := harness.NewCoordinator(t, "--database", "postgres://app:hush@"+down+"/app")
	withoutDatabase.Launch()
	withoutDatabase.AwaitStatus("the database to fail", func(s client.Status) bool { return s.DatabaseError != nil })

	texts := []string{
		succeed(t, c.Flags("status", "-o", "json")...), succeed(t, withoutDatabase.Flags("status")...),
		c.Call(http.MethodGet, "/metrics", nil), c.Call(http.MethodGet, "/api/discovery/status", nil),
		fmt.Sprint(harness.Run(t, c.Flags("doctor", "--discovery", stores[1], "--database", "postgres://app:hush@"+down+"/app")...)),
	}
	for _, process := range []*adaptertest.Process{worker, c.Process, withoutDatabase.Process} {
		harness.Terminate(t, process)
		texts = append(texts, process.Output())
	}
	for _, text := range texts {
		if strings.Contains(text, "hush") || strings.Contains(text, harness.Secret) || strings.Contains(text, webhookSecret[6:]) {
			t.Errorf("a secret is in:\n%s", text)
		}
	}
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	down := adaptertest.FreeAddr(t)
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"--version", 0, "rollcall "},
		{"coordinatr", 2, `did you mean "coordinator"`},
		{"coordinator --config " + writeFile(t, "poll_intervall = 5"), 2, `did you mean "poll-interval"`},
		{"coordinator --listen 0.0.0.0:0", 2, "api-secret"},
		{"coordinator --pprof-listen 0.0.0.0:0", 2, "--pprof-listen"},
		{"coordinator --discovery " + down, 2, "--discovery"},
		{"coordinator --discovery redis://" + down + "/zero", 2, "--discovery"},
		{"coordinator --database mysql://" + down, 2, "--database"},
		{"coordinator --attach --database postgres://" + down + "/app", 2, "--backendai-redis"},
		{"coordinator --backendai-redis redis://" + down + "/2", 2, "--attach"},
		{"coordinator --webhook http://" + down, 2, "--webhook-secret"},
		{"coordinator --trusted-proxy everyone", 2, "--trusted-proxy"},
		{"coordinator --listen " + down + " --upstream http://" + down, 2, "--upstream"},
		{"coordinator --listen " + taken.Addr().String(), 1, "in use"},
		{"coordinator --database sqlite:" + writeFile(t, strings.Repeat("no database ", 100)), 1, "database"},
		{"dev --etcd-listen " + taken.Addr().String(), 1, "in use"},
		{"workers --url " + down, 1, "cannot reach the coordinator"},
		{"watch --url " + down, 1, "cannot reach the coordinator"},
		{"watch --after yesterday", 2, "--after"},
		{"cordon", 2, "<authority>"},
	} {
		process := harness.StartWithEnv(t, []string{"ROLLCALL_LISTEN=127.0.0.1:0", "ROLLCALL_URL=" + down}, strings.Fields(c.args)...)
		if status := process.Wait(); status != c.status || !strings.Contains(process.Output(), c.want) {
			t.Errorf("rollcall %s: status %d, %q; want %d, %q", c.args, status, process.Output(), c.status, c.want)
		}
	}
}
