package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
)

// plantRecord leaves a record in Redis, and returns its key.
func plantRecord(t *testing.T, store *redistest.Server, authority string, change func(*domain.Spec)) string {
	t.Helper()
	record := domain.Record{InstanceID: "id-of-" + authority, Authority: authority, Spec: domain.Spec{
		Hostname: authority + ".test", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
		PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
	}}
	if change != nil {
		change(&record.Spec)
	}
	announcer, err := redis.NewAnnouncer(store.URL(), domain.DefaultServiceGroup, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer announcer.Close()
	adaptertest.Eventually(t, "the announcement", func() bool { return announcer.Announce(t.Context(), record, time.Hour) == nil })
	return "service_discovery.appproxy-worker." + record.InstanceID
}

func TestDoctorPreviewsACutoverAndWritesNothing(t *testing.T) {
	t.Parallel()
	database, store := pgtest.Start(t).LoadBackendAI(t, pgtest.FromMigrations), redistest.Start(t)
	plantRecord(t, store, pgtest.PortWorker, nil)
	plantRecord(t, store, "desktop", func(s *domain.Spec) { s.Protocol = domain.VNC })
	plantRecord(t, store, "behind-traefik", func(s *domain.Spec) { s.TraefikMarkerPath, s.Hostname = "/run/marks", "0.0.0.0" })
	config := writeFile(t, fmt.Sprintf("discovery = %q\n[coordinator]\nlisten = %q\ndatabase = %q\nattach = true\nbackendai_redis = 'redis://%s/2'\n",
		store.URL(), adaptertest.FreeAddr(t), database.URL(), store.Addr()))
	state := func() string {
		return fmt.Sprint(store.Do("DBSIZE"), database.Text(t, `SELECT (SELECT count(*) FROM pg_class) || string_agg(w::text, '' ORDER BY id) FROM workers w`))
	}
	before := state()

	wantText(t, succeed(t, "doctor", "--config", config, "behind-traefik"),
		"holds 3 records", "its workers table is Backend.AI's", "skipped coordinator None runs", "names the wrong database",
		"would insert 1 row, update 1 and leave 2 alone", "behind-traefik insert", "desktop reject",
		"stock-port update hostname stock1.example.org stock-port.test", "stock-port update port_range 10205-10208 10205-10300",
		"stock-port update available_slots 4 96", "stock-wildcard: when an app matches an app filter",
		"behind-traefik: a Traefik fleet needs", "behind-traefik: the hostname is an address to bind", "would show it ALIVE",
		"WARN config Without --probe")
	report := decodeJSON[struct{ Changes []struct{ Authority string } }](t, succeed(t, "doctor", "--config", config, "-o", "json"))
	if len(report.Changes) != 3 {
		t.Errorf("changes = %v, want 3", report.Changes)
	}
	if after := state(); after != before {
		t.Errorf("doctor changed\n%s\ninto\n%s", before, after)
	}

	unattached := harness.Run(t, "doctor", "--database", database.URL(), "--listen", adaptertest.FreeAddr(t))
	if unattached.Status != 1 || !strings.Contains(unattached.Stdout, "--attach") {
		t.Errorf("without --attach: %+v, want status 1 and that flag named", unattached)
	}
}

func TestDoctorExplainsWhyAWorkerIsNotAlive(t *testing.T) {
	t.Parallel()
	store, database := redistest.Start(t), "sqlite:"+t.TempDir()+"/fleet.db"
	plantRecord(t, store, "healthy", nil)
	store.Do("HDEL", plantRecord(t, store, "stock", nil), "extra")
	store.Do("HSET", plantRecord(t, store, "broken", nil), "extra", `{"authority":"broken","hostname":"h","api_port":1,"protocol":"smoke","frontend_mode":"port"}`)
	c := harness.StartCoordinator(t, "--discovery", store.URL(), "--database", database)
	c.Deregister(c.Register("stopped", 10201))
	c.AwaitStatus("the first sync", func(s client.Status) bool {
		return s.AliveWorkers == 1 && s.RejectedRecordCount == 1 && s.BareRecordCount == 1
	})

	var healthy harness.Result
	c.Await("a clean bill of health", func() bool {
		healthy = harness.Run(t, c.Flags("doctor", "healthy", "--discovery", store.URL(), "--database", database)...)
		return healthy.Status == 0
	})
	wantText(t, healthy.Stdout,
		"ok healthy It is ALIVE", "no migration is due", "would insert 0 rows, update 0 and leave 2 alone", "clock agrees")
	for authority, want := range map[string]string{
		"stopped": "its last instance said goodbye",
		"stock":   "id-of-stock is bare",
		"broken":  "WARN broken service_discovery.appproxy-worker.id-of-broken is rejected: ",
		"helthy":  `Did you mean "healthy"?`,
	} {
		result := harness.Run(t, c.Flags("doctor", authority)...)
		if wantText(t, result.Stdout, "FAIL "+authority, want); result.Status != 1 {
			t.Errorf("doctor %s: status %d, want 1", authority, result.Status)
		}
	}

	elsewhere := redistest.Start(t)
	plantRecord(t, elsewhere, "astray", nil)
	wantText(t, harness.Run(t, c.Flags("doctor", "astray", "--discovery", elsewhere.URL())...).Stdout,
		"It has no backend named", "which the coordinator has not counted")
}

func TestDoctorNamesUnexpectedLossesAndFlapping(t *testing.T) {
	t.Parallel()
	store := redistest.Start(t)
	key := plantRecord(t, store, "crashed", nil)
	c := harness.StartCoordinator(t, "--discovery", store.URL(), "--loss-grace", "0")
	c.AwaitWorker("crashed", "ALIVE")
	store.Do("DEL", key)
	succeed(t, c.Flags("refresh", "--force")...)
	c.AwaitWorker("crashed", "LOST")
	for range 3 {
		c.Deregister(c.Register("restless", 10201))
	}

	report := harness.Run(t, c.Flags("doctor")...).Stdout
	wantText(t, report, "WARN workers crashed was lost unexpectedly. At ", "the leader saw its record", "WARN workers restless: It has been lost 3 times")
	if strings.Contains(report, "restless was lost") {
		t.Errorf("a planned stop is called unexpected:\n%s", report)
	}
}

func TestDoctorJudgesRecordsByTheirKeepalives(t *testing.T) {
	t.Parallel()
	store, database := redistest.Start(t), "sqlite:"+t.TempDir()+"/fleet.db"
	start := func(authority string) *adaptertest.Process {
		return harness.StartWorker(t, authority, "--discovery", store.URL(), "--keepalive-timeout", "2m")
	}
	c := harness.StartCoordinator(t, "--discovery", store.URL(), "--database", database)
	dead := start("dead")
	c.AwaitWorker("dead", "ALIVE")
	keepalive := store.Client().Keys(t.Context(), "*keepalive*").Val()[0]
	start("living")
	c.AwaitWorker("living", "ALIVE")
	c.Stop()
	dead.Kill()
	store.Do("DEL", keepalive)
	doctor := func(url string) string {
		return harness.Run(t, "doctor", "dead", "--discovery", url, "--database", database, "--listen", adaptertest.FreeAddr(t)).Stdout
	}

	wantText(t, doctor(store.URL()), "WARN records dead: a record's keepalive has lapsed", "update 1 and leave 1 alone", "dead update status ALIVE LOST", "FAIL dead")

	store.Do("ACL", "SETUSER", "narrow", "on", ">password", "+@all", "-pttl", "(+pttl ~service_discovery*)", "~*", "&*")
	wantText(t, doctor("redis://narrow:password@"+store.Addr()+"/0"), "keepalives may not be read", "update 0 and leave 2 alone", "would show it ALIVE")
}

func TestDoctorKnowsWhoIsHeldAndStaysShort(t *testing.T) {
	t.Parallel()
	const size = 1500
	store, database := redistest.Start(t), "sqlite:"+t.TempDir()+"/fleet.db"
	for i := range size {
		plantRecord(t, store, fmt.Sprint("edge-", i), nil)
	}
	flags := []string{"--discovery", store.URL(), "--database", database, "--loss-grace", "1h"}
	c := harness.StartCoordinator(t, flags...)
	c.AwaitStatus("the fleet", func(s client.Status) bool { return s.AliveWorkers == size })
	store.Do("FLUSHALL")
	c.AwaitStatus("the hold", func(s client.Status) bool { return s.HeldWorkers == size })
	if last := c.AwaitWorker("edge-999", "ALIVE"); !last.Held || strings.Contains(last.StatusExplanation, "has a live instance") {
		t.Errorf("the last worker: held = %v, %s", last.Held, last.StatusExplanation)
	}
	doctor := func() string {
		report := harness.Run(t, append([]string{"doctor", "--listen", adaptertest.FreeAddr(t)}, flags...)...).Stdout
		if lines := strings.Count(report, "\n"); lines > 60 {
			t.Errorf("the report has %d lines", lines)
		}
		return report
	}
	var report string
	c.Await("the hold to be saved", func() bool { report = doctor(); return strings.Contains(report, "and 1490 more: it is held") })
	wantText(t, report, "update 0 and leave 1500 alone")
	c.Stop()
	wantText(t, doctor(), "it is held before it turns LOST", "and 1480 more, which `-o json` lists")
}

func TestDoctorChecksRedisForRoomForConnections(t *testing.T) {
	t.Parallel()
	store := redistest.Start(t)
	doctor := func() string {
		return succeed(t, "doctor", "--discovery", store.URL(), "--listen", adaptertest.FreeAddr(t))
	}
	store.Do("CONFIG", "SET", "maxclients", 20)
	wantText(t, doctor(), "has connections left for")
	for range 15 {
		subscription := store.Client().Subscribe(t.Context(), "anything")
		defer subscription.Close()
	}
	wantText(t, doctor(), "of the 20 connections that it allows", "Raise its maxclients")
}

func TestDoctorAsksForASidecarOnlyWhereNoneRuns(t *testing.T) {
	t.Parallel()
	store := redistest.Start(t)
	for _, authority := range []string{"alone", "accompanied"} {
		bare := plantRecord(t, store, "stock-"+authority, nil)
		store.Do("HDEL", bare, "extra")
		store.Do("HSET", bare, "display_name", `"appproxy-worker-`+authority+`"`)
	}
	plantRecord(t, store, "accompanied", nil)
	wantText(t, succeed(t, "doctor", "--discovery", store.URL(), "--listen", adaptertest.FreeAddr(t)),
		"WARN records alone: a stock Backend.AI worker")
}

// Both coordinators have the same default port.
func TestBackendAIsCoordinatorIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	python := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"title": "Unknown URL path.", "data": "/graphql"}`)
	}))
	defer python.Close()
	wantText(t, harness.Run(t, "workers", "--url", python.URL).Stderr, "not a rollcall coordinator; set --url")
	wantText(t, succeed(t, "doctor", "--discovery", redistest.Start(t).URL(), "--listen", python.Listener.Addr().String()),
		"skipped coordinator None runs")
}

func TestDoctorNamesEachThingThatIsDown(t *testing.T) {
	t.Parallel()
	down, missing := adaptertest.FreeAddr(t), t.TempDir()+"/none.db"
	result := harness.Run(t, "doctor", "--url", down, "--discovery", "redis://"+down+"/0", "--database", "postgres://app@"+down+"/app")
	if wantText(t, result.Stdout+result.Stderr, "FAIL backend", "FAIL database", "FAIL coordinator", "3 checks failed"); result.Status != 1 {
		t.Errorf("status %d, want 1", result.Status)
	}
	if result := harness.Run(t, "doctor", "--url", down, "--discovery", "nowhere"); result.Status != 2 {
		t.Errorf("with a bad flag: %+v, want status 2", result)
	}
	harness.Run(t, "doctor", "--url", down, "--database", "sqlite:"+missing)
	if _, err := os.Stat(missing); err == nil {
		t.Error("doctor made a database")
	}
}

func TestTheDevelopersOwnVariablesDoNotReachTheBinary(t *testing.T) {
	t.Setenv("ROLLCALL_DISCOVERY", "nowhere")
	if result := harness.Run(t, "doctor", "--url", adaptertest.FreeAddr(t)); !strings.Contains(result.Stdout, "Pass --discovery") {
		t.Errorf("got %+v, want no store to be known", result)
	}
}
