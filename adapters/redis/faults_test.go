package redis_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func info(t *testing.T, server *redistest.Server, section, field string) string {
	t.Helper()
	reply, err := server.Client().InfoMap(t.Context(), section).Result()
	must(t, err)
	if reply[section][field] == "" {
		t.Fatalf("INFO %s has no %s", section, field)
	}
	return reply[section][field]
}

func TestErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	ca := adaptertest.NewCA(t)
	server := redistest.StartWith(t, redistest.Options{Password: secret})
	secure := redistest.StartWith(t, redistest.Options{CA: ca})
	for url, want := range map[string]string{
		"redis://" + adaptertest.FreeAddr(t):                 "connection refused",
		"redis+cluster://" + adaptertest.FreeAddr(t):         "connection refused",
		"redis+sentinel://" + adaptertest.FreeAddr(t) + "/m": "connection refused",
		"redis://:wrong@" + server.Addr():                    "wrong user or password",
		"redis://" + server.Addr():                           "needs a password",
		"redis://:" + secret + "@" + server.Addr() + "/99":   "DB index is out of range",
		"rediss://" + secure.Addr():                          "certificate",
	} {
		registry := newRegistry(t, url, group)
		adaptertest.WantError(t, errOf(registry.Probe(t.Context())), want)
		adaptertest.WantError(t, errOf(adaptertest.List(t, registry)), want)
		adaptertest.WantError(t, errOf(registry.Read(t.Context(), []string{"a"})), want)
		adaptertest.WantError(t, newAnnouncer(t, url, group).Announce(t.Context(), porttest.SampleRecord("edge-1"), time.Hour), want)
	}
	if _, err := newRegistry(t, "rediss://"+secure.Addr()+"?ca="+ca.CertFile, group).Probe(t.Context()); err == nil {
		t.Error("a probe without a client certificate succeeded")
	}
}

func TestProbeFailsWhileHeartbeatsWouldBeRefused(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	registry, announcer := newRegistry(t, server.URL(), group), newAnnouncer(t, server.URL(), group)
	record := adaptertest.Announce(t, announcer)
	adaptertest.Identity(t, registry)
	for _, fault := range []struct {
		begin, end []any
		want       string
	}{
		{[]any{"CONFIG", "SET", "maxmemory", 1}, []any{"CONFIG", "SET", "maxmemory", 0}, "OOM"},
		{[]any{"CONFIG", "SET", "min-replicas-to-write", 1}, []any{"CONFIG", "SET", "min-replicas-to-write", 0}, "NOREPLICAS"},
		{[]any{"REPLICAOF", "127.0.0.1", adaptertest.FreePort(t)}, []any{"REPLICAOF", "NO", "ONE"}, "READONLY"},
	} {
		server.Do(fault.begin...)
		adaptertest.WantError(t, errOf(registry.Probe(t.Context())), fault.want)
		adaptertest.WantError(t, announcer.Announce(t.Context(), record, time.Hour), fault.want)
		server.Do(fault.end...)
		must(t, errOf(registry.Probe(t.Context())))
	}
}

func TestSteadyProbesWriteNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	registry := newRegistry(t, server.URL(), group)
	for range 5 {
		adaptertest.Identity(t, registry)
	}
	if got := info(t, server, "Persistence", "rdb_changes_since_last_save"); got != "1" {
		t.Errorf("five probes made %s changes, want only the first marker", got)
	}
}

func TestIdentityChangesWhenRecordsMayBeLost(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	registry, announcer := newRegistry(t, server.URL(), group), newAnnouncer(t, server.URL(), group)
	for name, fault := range map[string]func(){
		"a restart without data":     server.RestartEmpty,
		"a restart from an old dump": server.Restart,
	} {
		adaptertest.Announce(t, announcer)
		before := adaptertest.Identity(t, registry)
		if fault(); adaptertest.Identity(t, registry) == before {
			t.Errorf("the identity outlived %s", name)
		}
	}
}

func TestEvictionsAreCountedApartFromTheIdentity(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	registry, announcer := newRegistry(t, server.URL(), group), newAnnouncer(t, server.URL(), group)
	for _, policy := range []string{"volatile-lru", "allkeys-lru"} { // the second takes the marker too
		adaptertest.Announce(t, announcer)
		before := adaptertest.Identity(t, registry)
		server.Do("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", 1)
		adaptertest.Eventually(t, "an eviction", func() bool { return info(t, server, "Stats", "evicted_keys") != fmt.Sprint(before.Evictions) })
		server.Do("CONFIG", "SET", "maxmemory", 0)
		if after := adaptertest.Identity(t, registry); after.Name != before.Name || after.Evictions <= before.Evictions {
			t.Errorf("under %s the identity went from %+v to %+v, want only more evictions", policy, before, after)
		}
	}
}

func TestProbeWorksWithoutINFO(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{Config: []string{`rename-command INFO ""`, `rename-command CONFIG ""`}})
	registry := newRegistry(t, server.URL(), group)
	porttest.Watch(t, registry)
	before := adaptertest.Identity(t, registry)
	if server.RestartEmpty(); adaptertest.Identity(t, registry) == before {
		t.Error("the identity outlived a restart without data")
	}
}

func TestHugeKeysAreRejectedAlone(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	registry := newRegistry(t, server.URL(), group)
	record := adaptertest.Announce(t, newAnnouncer(t, server.URL(), group))
	server.Do("HSET", registry.Key("long"), "display_name", `"edge-2"`, "labels", strings.Repeat("x", 4<<20))
	server.Do("EVAL", "for i = 1, 50000 do redis.call('HSET', KEYS[1], i, i) end return 1", 1, registry.Key("wide"))
	listed, err := adaptertest.List(t, registry)
	must(t, err)
	must(t, errOf(listed[record.InstanceID].Content.Decode()))
	adaptertest.WantError(t, errOf(listed["long"].Content.Decode()), "larger than 64 KiB")
	adaptertest.WantError(t, errOf(listed["wide"].Content.Decode()), "larger than 64 KiB")
	if got := listed["long"].TTL; got != 0 {
		t.Errorf("TTL of a key without one = %v", got)
	}
}

func TestIDWithADotIsRejectedUnlessItsGroupIsNamed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	registry := newRegistry(t, server.URL(), group)
	server.Do("HSET", registry.Key("10.0.0.1"), "display_name", "edge-1")
	server.Do("HSET", registry.Key("10.0.0.2"), "display_name", "edge-2", "service_group", "misspelt")
	server.Do("HSET", registry.Key("v2.id"), "display_name", "edge-3", "service_group", group+".v2")
	listed, err := adaptertest.List(t, registry)
	if err != nil || len(listed) != 2 {
		t.Fatalf("listed %v, %v; want all but the other group's", listed, err)
	}
	for _, id := range []string{"10.0.0.1", "10.0.0.2"} {
		adaptertest.WantError(t, errOf(listed[id].Content.Decode()), "use an id without a dot")
	}
}

func TestListingSpansScansAndBatches(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	fill(server, 2500, 10000)
	listed, err := adaptertest.List(t, newRegistry(t, server.URL(), group))
	if err != nil || len(listed) != 2500 {
		t.Errorf("listed %d records, %v; want 2500", len(listed), err)
	}
}

// The coordinator reads a key at its deadline, rather than wait for Redis to expire it.
func TestExpiredRecordIsGoneBeforeRedisNoticesIt(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{Config: []string{"enable-debug-command yes"}})
	server.Do("DEBUG", "SET-ACTIVE-EXPIRE", 0)
	registry, record := newRegistry(t, server.URL(), group), porttest.SampleRecord("edge-1")
	must(t, newAnnouncer(t, server.URL(), group).Announce(t.Context(), record, 20*time.Millisecond))
	adaptertest.Eventually(t, "the record to be gone", func() bool {
		reading, err := registry.Read(t.Context(), []string{record.InstanceID})
		return err == nil && len(reading.Sightings) == 0
	})
}

func TestOnlyChangesArePublished(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	announcer := newAnnouncer(t, server.URL(), group)
	record := adaptertest.Announce(t, announcer)
	hints := porttest.Watch(t, newRegistry(t, server.URL(), group))

	must(t, announcer.Announce(t.Context(), record, time.Hour))
	adaptertest.Announce(t, newAnnouncer(t, "redis://"+server.Addr()+"/1", group))
	for _, junk := range []string{"{", "{}", `{"event":"goodbye","id":"a","authority":"\u0000"}`} {
		server.Do("PUBLISH", "rollcall.appproxy-worker.hints.0", junk)
	}
	next := adaptertest.Announce(t, announcer)
	if got := hints.Next(); !slices.Equal(got.Touched, []string{next.InstanceID}) {
		t.Errorf("hint = %+v, want only the new record", got)
	}
	must(t, announcer.Announce(t.Context(), record, time.Minute))
	if got := hints.Next(); !slices.Equal(got.Touched, []string{record.InstanceID}) {
		t.Errorf("hint = %+v, want the record whose deadline came nearer", got)
	}
}

func TestKeyspaceNotificationsAreUsedWhereOn(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{Config: []string{
		"notify-keyspace-events Kghxe",
		leastPrivileges[1] + " +psubscribe +config|get &__keyspace@0__:service_discovery.appproxy-worker.*",
	}})
	registry, announcer := newRegistry(t, as(cluster.URL(), "coordinator"), group), newAnnouncer(t, cluster.URL(), group)
	var records []domain.Record
	for range 12 {
		records = append(records, adaptertest.Announce(t, announcer))
	}
	hints := porttest.Watch(t, registry)
	if hints.Mode != "pub/sub and keyspace notifications" {
		t.Errorf("mode = %q", hints.Mode)
	}
	for _, record := range records {
		must(t, announcer.Withdraw(t.Context(), record))
		// The cluster's relay of an announcement is dropped, so these come alone.
		if first, second := hints.Next(), hints.Next(); len(first.Goodbyes) != 1 || !slices.Equal(second.Touched, []string{record.InstanceID}) {
			t.Fatalf("hints = %+v, %+v; want the goodbye and then the removal", first, second)
		}
	}
}

func TestSentinelFailoverEndsTheWatchAndChangesTheIdentity(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t, redistest.Options{CA: adaptertest.NewCA(t), Password: secret})
	s.Master.Do("CONFIG", "SET", "notify-keyspace-events", "KA")
	registry, announcer := newRegistry(t, s.URL(), group), newAnnouncer(t, s.URL(), group)
	before, hints := adaptertest.Identity(t, registry), porttest.Watch(t, registry)

	s.Failover()
	t.Log("the watch ended:", hints.End())
	adaptertest.Eventually(t, "a new identity", func() bool { return adaptertest.Identity(t, registry) != before })
	after := porttest.Watch(t, registry)
	if hints.Mode == after.Mode || after.Mode != "pub/sub" {
		t.Errorf("modes = %q and then %q, want each server's own", hints.Mode, after.Mode)
	}
	record := adaptertest.Announce(t, announcer)
	if got := after.Next(); !slices.Equal(got.Touched, []string{record.InstanceID}) {
		t.Errorf("hint after the failover = %+v", got)
	}
	adaptertest.WantError(t, errOf(newRegistry(t, strings.Replace(s.URL(), "/main/", "/other/", 1), group).Probe(t.Context())), "no master of that name")
}

func TestSentinelsAndTheirMasterEachGetTheirOwnPassword(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t, redistest.Options{Password: "sentinels"})
	s.Master.Do("CONFIG", "SET", "requirepass", "masters")
	registry := newRegistry(t, s.URL(), group)
	adaptertest.WantError(t, errOf(registry.Probe(t.Context())), "wrong user or password")
	adaptertest.WantError(t, registry.SetURL(s.Master.URL()), "restart for another address")
	if err := registry.SetURL(strings.Replace(s.URL(), ":sentinels@", ":masters@", 1) + "?sentinel_password=sentinels"); err != nil {
		t.Fatal(err)
	}
	adaptertest.Identity(t, registry)
	porttest.Watch(t, registry)
}

func TestOneShardOfAClusterFails(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{CA: adaptertest.NewCA(t)})
	registry, announcer := newRegistry(t, cluster.URL(), group), newAnnouncer(t, cluster.URL(), group)
	for range 30 {
		adaptertest.Announce(t, announcer)
	}
	seen := []domain.RegistryIdentity{adaptertest.Identity(t, registry)}
	expectNewIdentity := func(after string) {
		now := adaptertest.Identity(t, registry)
		if slices.Contains(seen, now) {
			t.Errorf("the identity outlived %s", after)
		}
		seen = append(seen, now)
	}

	hints := porttest.Watch(t, registry)
	cluster.Failover(1)
	t.Log("the watch ended:", hints.End())
	expectNewIdentity("a failover")
	adaptertest.Eventually(t, "a whole listing", func() bool {
		listed, err := adaptertest.List(t, registry)
		return err == nil && len(listed) == 30
	})
	for i, master := range cluster.Masters {
		master.Do("FLUSHALL")
		expectNewIdentity(fmt.Sprint("a flush of shard ", i))
	}
	cluster.Masters[2].Kill()
	if _, err := adaptertest.List(t, registry); err == nil {
		t.Error("a listing without one shard succeeded")
	}
	if _, err := registry.Probe(t.Context()); err == nil {
		t.Error("a probe without one shard succeeded")
	}
}

func TestClusterNodeIsNotTakenForASingleServer(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{})
	for _, master := range cluster.Masters {
		adaptertest.WantError(t, errOf(newRegistry(t, master.URL(), group).Probe(t.Context())), "redis+cluster://")
	}
}

func TestSilentConnectionIsNoticedAndReplaced(t *testing.T) {
	t.Parallel()
	proxy := adaptertest.StartProxy(t, redistest.Start(t).Addr())
	registry := newRegistry(t, "redis://"+proxy.Addr(), group)
	before, hints := adaptertest.Identity(t, registry), porttest.Watch(t, registry)
	proxy.Silence()

	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := registry.List(ctx, func(ports.Reading) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled listing = %v", err)
	}
	t.Log("the watch ended:", hints.End())
	proxy.Heal()
	if adaptertest.Identity(t, registry) != before {
		t.Error("silence changed the identity")
	}
}

func TestMonitorReportsAConnectionThatComesBackAtOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	announcer := newAnnouncer(t, server.URL(), group)
	var monitor sync.WaitGroup
	var changes atomic.Int32
	monitor.Go(func() { announcer.Monitor(t.Context(), func() { changes.Add(1) }) })
	t.Cleanup(monitor.Wait)
	adaptertest.Eventually(t, "the first connection", func() bool { return changes.Load() >= 1 })
	server.Do("CLIENT", "KILL", "TYPE", "pubsub")
	adaptertest.Eventually(t, "the break and the return", func() bool { return changes.Load() >= 3 })
}
