package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
)

// fault happens to a healthy fleet. It ends when inflict returns, or calls end.
type fault struct {
	name    string
	store   func(*rig)
	inflict func(*trial)
	// short puts it in the short form too.
	short bool
}

var faults = []fault{
	{"Redis restarted empty", oneRedis, restartRedisEmpty, true},
	{"Redis flushed", oneRedis, flushRedis, false},
	{"Redis failed over", redisSentinel, failRedisOver, false},
	{"Redis out of memory", oneRedis, exhaustRedis, true},
	{"Redis evicts steadily", oneRedis, evictSteadily, false},
	{"Redis connections silent", oneRedis, silenceStore, false},
	{"etcd leader killed", etcdOf(3), killEtcdLeader, false},
	{"etcd quorum lost", etcdOf(3), loseEtcdQuorum, true},
	{"etcd compacted", etcdOf(3), compactEtcd, false},
	{"etcd restored from a snapshot", etcdOf(3), restoreEtcd, false},
	{"etcd connections silent", etcdOf(3), silenceStore, false},
	{"PostgreSQL restarted", oneRedis, restartPostgres, true},
	{"PostgreSQL reply to a commit lost", oneRedis, loseCommitReply, true},
	{"PostgreSQL connections silent", oneRedis, silencePostgres, false},
	{"PostgreSQL switched over, the old primary left up", oneRedis, switchPostgresOver, false},
	{"a follower cannot write", oneRedis, makeFollowerReadOnly, false},
	{"leader killed", oneRedis, killLeader, true},
	{"both coordinators killed", oneRedis, killCoordinators, true},
	{"leader frozen in a transaction", oneRedis, freezeLeader, false},
	{"subscribers stop reading", oneRedis, stallSubscribers, false},
	{"heavy readers", oneRedis, readHeavily, false},
}

func restartRedisEmpty(tr *trial) {
	tr.redis.Kill()
	tr.endure()
	tr.expect(storeFailing)
	tr.redis.RestartEmpty()
	tr.end()
	tr.expect(storeHeld)
}

func flushRedis(tr *trial) {
	tr.redis.Do("FLUSHALL")
	tr.end()
	tr.churn()
	tr.expect(storeHeld)
}

func failRedisOver(tr *trial) {
	tr.sentinel.Master.Kill()
	tr.endure()
	tr.expect(storeFailing)
	tr.sentinel.Failover()
	tr.end()
	tr.expect(storeHeld)
}

// exhaustRedis refuses every heartbeat, while reads work and records expire.
func exhaustRedis(tr *trial) {
	tr.redis.Do("CONFIG", "SET", "maxmemory", 1)
	tr.endure()
	tr.expect(storeFailing)
	tr.redis.Do("CONFIG", "SET", "maxmemory", 0)
}

// evictSteadily keeps Redis full of another program's keys, and lets it evict any key. The
// evictions go on until the crashed workers are LOST. Till then some live worker is nearly
// always held, so the fleet is not HEALTHY.
func evictSteadily(tr *trial) {
	tr.redis.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", "48mb")
	value := strings.Repeat("x", 32<<10)
	var filling sync.WaitGroup
	defer filling.Wait()
	ctx, stop := context.WithCancel(tr.t.Context())
	defer stop()
	filling.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if tr.redis.Client().Set(ctx, fmt.Sprint("cache:", i), value, 0); i > 1500 {
				time.Sleep(20 * time.Millisecond)
			}
		}
	})
	adaptertest.Eventually(tr.t, "evictions", func() bool { return tr.redis.Client().InfoMap(ctx, "stats").Item("Stats", "evicted_keys") != "0" })
	time.Sleep(tr.form.outage)
	tr.expect(storeHeld)
	tr.churn()
	tr.end()
	tr.expect(sign{"the crashed workers as LOST", func(s client.Status) bool { return s.LostWorkers == tr.dead }})
}

// silenceStore leaves the coordinators' old connections silent for good.
func silenceStore(tr *trial) {
	tr.eachStoreLink((*adaptertest.Proxy).Silence)
	tr.endure()
	tr.expect(storeFailing)
	tr.eachStoreLink((*adaptertest.Proxy).Heal)
}

// killEtcdLeader expects no sign, since a quick election is no trouble.
func killEtcdLeader(tr *trial) {
	tr.etcd.Leader().Stop()
	tr.churn()
	tr.etcd.Leader()
}

func loseEtcdQuorum(tr *trial) {
	tr.etcd.Members[0].Stop()
	tr.etcd.Members[1].Stop()
	tr.endure()
	tr.expect(storeFailing)
	tr.etcd.Members[0].Restart()
	tr.etcd.Members[1].Restart()
	tr.etcd.Leader()
}

// compactEtcd discards the revisions from which the leader's watch would resume.
func compactEtcd(tr *trial) {
	tr.eachStoreLink((*adaptertest.Proxy).Cut)
	tr.endure()
	tr.expect(storeFailing)
	etcd := tr.etcd.Client()
	now, err := etcd.Get(tr.t.Context(), "any key")
	must(tr.t, err)
	_, err = etcd.Compact(tr.t.Context(), now.Header.Revision)
	must(tr.t, err)
	tr.eachStoreLink((*adaptertest.Proxy).Heal)
}

// restoreEtcd loses the records of workers that live, and keeps those of the dead.
func restoreEtcd(tr *trial) {
	restore := tr.etcd.Snapshot()
	tr.join(tr.storeURLs[0], tr.form.announced/10)
	tr.awaitFleet(len(tr.record.diedAt), 0)
	tr.etcd.Stop()
	tr.endure()
	tr.expect(storeFailing)
	restore()
	tr.end()
	tr.expect(storeHeld)
}

func restartPostgres(tr *trial) {
	tr.postgres.Stop()
	tr.endure()
	tr.expect(databaseFailing)
	tr.postgres.Restart()
}

func silencePostgres(tr *trial) {
	tr.databaseLink.Silence()
	tr.endure()
	tr.expect(databaseFailing)
	tr.databaseLink.Heal()
}

// switchPostgresOver moves the database's address to a promoted standby.
func switchPostgresOver(tr *trial) {
	former := tr.postgres
	tr.postgres = former.StartStandby()
	tr.postgres.Promote(former)
	tr.databaseLink.Retarget(tr.postgres.Addr())
	movedAt := time.Now()
	adaptertest.Eventually(tr.t, "both coordinators to leave the former primary", func() bool {
		return former.Text(tr.t, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'rollcall'") == "0"
	})
	tr.record.takeover = time.Since(movedAt)
	tr.churn()
}

// makeFollowerReadOnly leaves the leader's sessions as they are.
func makeFollowerReadOnly(tr *trial) {
	_, follower := tr.roles()
	tr.postgres.Exec(tr.t, "CREATE ROLE second SUPERUSER LOGIN PASSWORD 'x'")
	follower.Stop()
	follower.Start("--database", tr.postgres.As("second", "x").URL())
	tr.join(directly, tr.form.direct)
	tr.awaitFleet(len(tr.record.diedAt), 0)

	tr.postgres.Exec(tr.t, "ALTER ROLE second SET default_transaction_read_only = on")
	tr.postgres.Exec(tr.t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'second'")
	tr.endure()
	tr.expectOf(follower, writesFailing)
	tr.postgres.Exec(tr.t, "ALTER ROLE second RESET default_transaction_read_only")
}

// gateSQL makes each transaction with an event wait inside its COMMIT, for as
// long as the gate has a row.
const gateSQL = `
	CREATE TABLE gate AS SELECT true AS shut;
	CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP;
		RETURN NULL;
	END $$;
	CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON rollcall_events
		INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait_at_gate()`

// loseCommitReply lets the leader's commit land, and the leader never hear of it.
func loseCommitReply(tr *trial) {
	tr.postgres.Exec(tr.t, gateSQL)
	tr.join(tr.storeURLs[0], 1)
	tr.awaitRow("a commit to reach the gate", "SELECT pid::text FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
	tr.databaseLink.DropReplies()
	tr.postgres.Exec(tr.t, "DELETE FROM gate")
	// On a loaded machine the leader may have given up on that commit, and be
	// unable to begin another.
	if tr.form.timed() {
		tr.awaitRow("the commit to land", "SELECT 'landed' FROM workers HAVING count(*) = $1", len(tr.record.diedAt))
	}
	tr.churn()
	tr.databaseLink.Cut()
	tr.databaseLink.Heal()
}

func killLeader(tr *trial) {
	leader, follower := tr.roles()
	killedAt := time.Now()
	leader.Kill()
	tr.churn()
	tr.awaitTakeover(follower, killedAt, 5*time.Second)
	tr.end()
	leader.Start()
}

// killCoordinators leaves nobody to take the direct workers' heartbeats.
func killCoordinators(tr *trial) {
	for _, c := range tr.coordinators {
		c.Kill()
	}
	tr.endure()
	for _, c := range tr.coordinators {
		c.Start()
	}
}

// freezeLeader stops the leader while it holds the lock that every write needs.
func freezeLeader(tr *trial) {
	leader, follower := tr.roles()
	blocker, err := tr.postgres.Connect(tr.t).Begin(tr.t.Context())
	must(tr.t, err)
	_, err = blocker.Exec(tr.t.Context(), "SELECT FROM rollcall_log FOR UPDATE")
	must(tr.t, err)
	tr.join(tr.storeURLs[0], 1)
	session := tr.awaitRow("the leader to wait for the log", "SELECT pid::text FROM pg_stat_activity WHERE wait_event = 'transactionid'")
	frozenAt := time.Now()
	leader.Pause()
	must(tr.t, blocker.Rollback(context.Background()))
	tr.awaitRow("the frozen leader to hold the log", `SELECT state FROM pg_stat_activity
		WHERE pid::text = $1 AND state = 'idle in transaction' AND backend_xid IS NOT NULL`, session)

	tr.churn()
	tr.awaitTakeover(follower, frozenAt, 15*time.Second)
	tr.endure() // so that the old leader wakes with a stale view
	leader.Resume()
}

const (
	// These make 16 MiB for each stalled subscriber, four times Linux's largest send buffer.
	paddingBytes = 32 << 10
	floodEvents  = 512
)

func stallSubscribers(tr *trial) {
	others := tr.subscribers
	for name, transport := range transports {
		tr.watch(&subscriber{name: "stalled " + name, transport: transport, padding: strings.Repeat("x", paddingBytes) + ": kind"})
	}
	stalled := tr.subscribers[len(others):]
	for _, s := range stalled {
		s.mu.Lock()
	}
	func() {
		for _, s := range stalled {
			defer s.mu.Unlock()
		}
		tr.flood()
		tr.endure()
		_, log := tr.readDatabase()
		head := log[len(log)-1].seq
		for _, s := range others {
			if seen := s.streamUpTo(head, time.Now().Add(adaptertest.Patience)); int64(len(seen.events)) < head {
				tr.t.Errorf("%s was held up at %d of %d events", s.name, len(seen.events), head)
			}
		}
	}()
	tr.end()
	// They went on answering pings, so only a full socket makes it do that.
	for _, s := range stalled {
		adaptertest.Eventually(tr.t, "the coordinator to have dropped "+s.name, func() bool { return s.streams.Load() > 1 })
	}
}

func (tr *trial) flood() {
	for i := range floodEvents {
		_, err := tr.coordinators[0].Client.Cordon(tr.t.Context(), "worker-0", strings.Repeat("x", 1+i%2), nil)
		must(tr.t, err)
	}
}
