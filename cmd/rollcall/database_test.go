package main_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
)

func leads(s client.Status) bool { return s.Leader }

// heartbeat returns the status of the reply.
func heartbeat(t *testing.T, c *harness.Coordinator, id string) int {
	t.Helper()
	reply, err := harness.Send(t.Context(), http.MethodPatch, c.URL+"/api/worker/"+id, "", "X-BackendAI-Token", harness.Secret)
	if err != nil {
		t.Fatal(err)
	}
	return reply.Status
}

// lock holds the locks of a statement until release is called.
func lock(t *testing.T, database pgtest.Database, statement string) (release func()) {
	t.Helper()
	conn := database.Connect(t)
	if _, err := conn.Exec(t.Context(), "BEGIN; "+statement); err != nil {
		t.Fatal(err)
	}
	return func() { conn.Close(t.Context()) }
}

func TestAFollowerThatCannotWriteSendsItsWorkersAway(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	leader := harness.StartCoordinator(t, "--database", database.URL(), "--direct-timeout", "1h")
	leader.AwaitStatus("the first to lead", leads)
	database.Exec(t, "CREATE ROLE second SUPERUSER LOGIN PASSWORD 'x'")
	follower := harness.StartCoordinator(t, "--database", database.As("second", "x").URL(), "--direct-timeout", "1h")
	id := follower.Register("edge-1", 10201)

	database.Exec(t, `ALTER ROLE second SET default_transaction_read_only = on`)
	database.Exec(t, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'second'`)
	follower.AwaitStatus("the follower to say so", func(s client.Status) bool {
		return s.Health == "DEGRADED" && s.WriteError != nil && strings.Contains(*s.WriteError, "only reads")
	})
	if beat, ready := heartbeat(t, follower, id), follower.Probe("/health/readyz"); beat != http.StatusServiceUnavailable || ready != beat {
		t.Errorf("a heartbeat gets %d and readyz %d, want 503", beat, ready)
	}

	database.Exec(t, "ALTER ROLE second RESET default_transaction_read_only") // which changes no open session
	follower.Await("heartbeats to be taken again", func() bool { return heartbeat(t, follower, id) == http.StatusOK })
	follower.Register("edge-2", 10201)
}

func TestHeartbeatsRefusedForALockAreNotSilence(t *testing.T) {
	t.Parallel()
	const timeout = 10 * time.Second
	database := pgtest.Start(t)
	c := harness.StartCoordinator(t, "--database", database.URL(), "--direct-timeout", timeout.String())
	c.AwaitStatus("it to lead", leads)
	events, id, dead := c.Record("STATUS"), c.Register("live", 10201), time.Now()
	c.Register("dead", 10201)

	release := lock(t, database.Database, "LOCK TABLE workers")
	c.Await("the timeout to pass", func() bool {
		return heartbeat(t, c, id) == http.StatusServiceUnavailable && time.Since(dead) > timeout*3/4
	})
	c.AwaitStatus("the status to say so", func(s client.Status) bool { return s.Health == "DEGRADED" && s.StaleReason != nil })
	release()
	// The live worker is heard again only after a timeout that counted the lock would have run out.
	c.Await("the dead one to be LOST", func() bool {
		if time.Since(dead) > timeout*5/4 {
			heartbeat(t, c, id)
		}
		return len(events.Events()) > 2
	})
	wantStory(t, events.Events(), "live ALIVE REGISTERED", "dead ALIVE REGISTERED", "dead LOST HEARTBEAT_EXPIRED")
}

func TestABurstOfRegistrationsFarFromTheDatabaseTakesFewCommits(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	link := adaptertest.StartProxy(t, database.Addr())
	c := harness.StartCoordinator(t, "--database", database.Via(link.Addr()).URL(), "--direct-timeout", "1h")
	link.Delay(200 * time.Millisecond)
	var workers sync.WaitGroup
	for i := range 60 {
		workers.Go(func() { c.Call(http.MethodPatch, "/api/worker/"+c.Register(fmt.Sprint("edge-", i), 10201), nil) })
	}
	workers.Wait()
	if got := database.Text(t, "SELECT count(DISTINCT xmin::text) <= 15 AND count(*) = 60 FROM rollcall_events"); got != "true" {
		t.Errorf("60 registrations took %s transactions", database.Text(t, "SELECT count(DISTINCT xmin::text) FROM rollcall_events"))
	}
}

func TestRefreshFailsWhileTheWorkersTableIsLocked(t *testing.T) {
	t.Parallel()
	database, store := pgtest.Start(t), redistest.Start(t)
	c := harness.StartCoordinator(t, "--database", database.URL(), "--discovery", store.URL())
	awaitHints(t, c)
	release := lock(t, database.Database, "LOCK TABLE workers IN SHARE MODE")
	plantRecord(t, store, "edge", nil)
	stop := make(chan struct{})
	var worker sync.WaitGroup
	worker.Go(func() {
		for restarts, due := 0, time.Tick(time.Second); ; restarts++ {
			select {
			case <-stop:
				return
			case <-due:
				plantRecord(t, store, "edge", func(spec *domain.Spec) { spec.APIPort += restarts })
			}
		}
	})
	for range 3 {
		if _, err := c.Client.Refresh(t.Context(), false); err == nil || !strings.Contains(err.Error(), "locked") {
			t.Errorf("refreshDiscovery = %v, want the lock", err)
		}
	}
	close(stop)
	worker.Wait()
	release()
	c.AwaitWorker("edge", "ALIVE")
}

func TestEventsLostInASwitchoverExpireTheirCursors(t *testing.T) {
	t.Parallel()
	former := pgtest.Start(t)
	link := adaptertest.StartProxy(t, former.Addr())
	c := harness.StartCoordinator(t, "--database", former.Via(link.Addr()).URL(), "--direct-timeout", "1h")
	c.Register("replicated", 10201)
	standby := former.StartStandby()
	standby.Promote(former)
	c.Register("forgotten", 10201)
	cursor, err := c.Client.EventCursor(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	other := harness.StartCoordinator(t, "--database", standby.URL(), "--direct-timeout", "1h")
	other.Register("takes-the-same-number", 10201)
	other.Register("follows", 10201)

	link.Retarget(standby.Addr())
	c.AwaitWorker("follows", "ALIVE")
	c.Await("the old cursor to expire", func() bool {
		for data, err := range c.Client.Subscribe(t.Context(), `subscription($after: String) { workerChanged(after: $after) { cursor } }`, client.Variables{"after": cursor}) {
			if data != nil || err != nil {
				return client.Code(err) == client.CursorExpired
			}
		}
		return false
	})
	c.Await("the former primary to be left alone", func() bool {
		return former.Text(t, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'rollcall'") == "0"
	})
}

// documentedSQL returns the SQL blocks of docs/storage.md.
func documentedSQL(t *testing.T) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile(repository + "/docs/storage.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "…", "x"))
	}
	return blocks
}

func TestTheDocumentedRoleLeavesBackendAIsOwnerUndisturbed(t *testing.T) {
	t.Parallel()
	recipes := documentedSQL(t)
	for name, setUp := range map[string]func(t *testing.T, server *pgtest.Server, c *harness.Coordinator){
		"a new installation": func(t *testing.T, server *pgtest.Server, _ *harness.Coordinator) { server.Exec(t, recipes[0]) },
		"one with its tables in public": func(t *testing.T, server *pgtest.Server, c *harness.Coordinator) {
			server.Exec(t, recipes[0]+"DROP SCHEMA rollcall; REVOKE rollcall FROM appproxy; GRANT CREATE ON SCHEMA public TO rollcall")
			c.Start()
			c.Register("earlier", 10201)
			c.Stop()
			server.Exec(t, recipes[1])
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := pgtest.Start(t)
			server.Exec(t, "CREATE ROLE appproxy LOGIN PASSWORD 'x'; ALTER DATABASE postgres OWNER TO appproxy; CREATE PUBLICATION everything FOR ALL TABLES")
			owner := server.As("appproxy", "x").LoadBackendAI(t, pgtest.FromModels)
			c := harness.NewCoordinator(t, "--database", server.As("rollcall", "x").URL(), "--attach", "--backendai-redis", redistest.Start(t).URL())
			setUp(t, server, c)
			c.Start()
			c.Deregister(c.Register("edge-1", 10201))
			if _, err := c.Client.Refresh(t.Context(), false); err != nil {
				t.Error(err)
			}
			wantText(t, owner.Dump(t), "COPY rollcall.rollcall_events", "COPY public.workers")
			// Alembic compares its models with the tables that are visible in this way.
			if got := owner.Text(t, "SELECT string_agg(relname, ' ') FROM pg_class WHERE relname LIKE 'rollcall%' AND pg_table_is_visible(oid)"); got != "" {
				t.Errorf("Backend.AI's role sees %s", got)
			}
			keyless := "SELECT string_agg(relname, ' ') FROM pg_class c WHERE relname LIKE 'rollcall%' AND relkind = 'r' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"
			if got := owner.Text(t, keyless); got != "" {
				t.Errorf("no primary key on %s", got)
			}
		})
	}
}
