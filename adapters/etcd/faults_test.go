package etcd_test

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func TestSilentWatchEndsAndTheRegistryRecovers(t *testing.T) {
	t.Parallel()
	proxy := adaptertest.StartProxy(t, etcdtest.Start(t).Addr())
	registry := newRegistry(t, "etcd://"+proxy.Addr(), group)
	before, hints := adaptertest.Identity(t, registry), porttest.Watch(t, registry)
	proxy.Silence()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := registry.Probe(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Probe = %v, want a timeout", err)
	}
	t.Log("the watch ended:", hints.End())
	proxy.Heal()
	if adaptertest.Identity(t, registry) != before {
		t.Error("silence changed the identity")
	}
	porttest.Watch(t, registry)
}

func TestThreeMembersWithLeastPrivileges(t *testing.T) {
	t.Parallel()
	const records, ours = "/sorna/local/ai/backend/service_discovery/appproxy-worker/", "/sorna/local/rollcall/appproxy-worker/"
	cluster := etcdtest.StartCluster(t, etcdtest.Options{Members: 3, CA: adaptertest.NewCA(t), Auth: true})
	cluster.AddUser("worker", secret, nil, []string{records, ours + "goodbye/"})
	cluster.AddUser("coordinator", secret, []string{records, ours + "goodbye/"}, []string{ours + "marker"})
	registry := newRegistry(t, cluster.URLAs(url.UserPassword("coordinator", secret)), group)
	announcer := newAnnouncer(t, cluster.URLAs(url.UserPassword("worker", secret)), group)

	// A loaded machine can cause an election at any time, so each step is retried.
	work := func() {
		record := porttest.SampleRecord("edge-1")
		adaptertest.Eventually(t, "a record's whole life", func() bool {
			err := errors.Join(announcer.Announce(t.Context(), record, time.Hour), announcer.Announce(t.Context(), record, time.Hour))
			listed, listErr := adaptertest.List(t, registry)
			return errors.Join(err, listErr, announcer.Withdraw(t.Context(), record)) == nil && listed[record.InstanceID].Leased
		})
		adaptertest.Eventually(t, "a watch to deliver the goodbye", func() (delivered bool) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := registry.Watch(ctx, func(hint ports.Hint) {
				delivered = len(hint.Goodbyes) > 0
				cancel()
			})
			return delivered && errors.Is(err, context.Canceled)
		})
	}
	work()
	before := adaptertest.Identity(t, registry)

	cluster.Leader().Stop()
	work()
	if got := adaptertest.Identity(t, registry); got.Name != before.Name {
		t.Errorf("a new leader changed the identity from %v to %v", before, got)
	}
	cluster.Leader().Stop()
	if _, err := registry.Probe(t.Context()); err == nil {
		t.Error("a probe without a quorum succeeded")
	}
	adaptertest.Eventually(t, "the cause to be named", func() bool {
		return strings.Contains(errOf(registry.Probe(t.Context())).Error(), "no quorum")
	})
	adaptertest.WantError(t, registry.Watch(t.Context(), func(ports.Hint) {}), "no quorum")
}

func TestPasswordsAndExpiredTokens(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.StartCluster(t, etcdtest.Options{Auth: true})
	adaptertest.WantError(t, errOf(adaptertest.List(t, newRegistry(t, cluster.URLAs(url.UserPassword("root", "wrong")), group))), "wrong user or password")
	adaptertest.WantError(t, errOf(adaptertest.List(t, newRegistry(t, cluster.URLAs(nil), group))), "needs a user and a password")

	registry := newRegistry(t, cluster.URL(), group)
	before := adaptertest.Identity(t, registry)
	cluster.Restart()
	if got := adaptertest.Identity(t, registry); got != before {
		t.Errorf("a restart with data changed the identity from %v to %v", before, got)
	}

	cluster.AddUser("user", secret, nil, []string{"/sorna/"})
	announcer, admin := newAnnouncer(t, cluster.URLAs(url.UserPassword("user", secret)), group), cluster.Client()
	record := adaptertest.Announce(t, announcer)
	must(t, errOf(admin.UserChangePassword(t.Context(), "user", secret))) // ends the user's tokens, as their expiry does
	must(t, announcer.Announce(t.Context(), record, time.Hour))
}

func TestRestoreLowersTheRevisionButNotTheOrder(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.StartCluster(t, etcdtest.Options{})
	registry, announcer := newRegistry(t, cluster.URL(), group), newAnnouncer(t, cluster.URL(), group)
	adaptertest.Identity(t, registry)
	restore := cluster.Snapshot()
	record := adaptertest.Announce(t, announcer)
	before := adaptertest.Identity(t, registry)
	old, err := registry.Read(t.Context(), []string{record.InstanceID})
	must(t, err)

	restore()
	if after := adaptertest.Identity(t, registry); after.Name == before.Name && after.Revision >= before.Revision {
		t.Errorf("identity before a restore = %v, and after = %v", before, after)
	}
	restored, err := registry.Read(t.Context(), []string{record.InstanceID})
	if err != nil || len(restored.Sightings) != 0 || restored.Order <= old.Order {
		t.Fatalf("Read = %+v, %v; want nothing, at an order above %d", restored, err, old.Order)
	}
	hints := porttest.Watch(t, registry)
	adaptertest.Eventually(t, "a heartbeat", func() bool { return announcer.Announce(t.Context(), record, time.Hour) == nil })
	if written := hints.Next().Written; len(written.Sightings) != 1 || written.Order <= restored.Order {
		t.Errorf("the hint has %+v, want the record, at an order above %d", written, restored.Order)
	}
}

func TestProbeFailsWhileEtcdIsOutOfSpace(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.StartCluster(t, etcdtest.Options{Args: []string{"--quota-backend-bytes", "300000"}})
	registry, admin := newRegistry(t, cluster.URL(), group), cluster.Client()
	if first, second := adaptertest.Identity(t, registry), adaptertest.Identity(t, registry); first != second {
		t.Errorf("a probe changed the identity from %v to %v", first, second)
	}
	adaptertest.WantError(t, errOf(admin.Put(t.Context(), "ballast", strings.Repeat("x", 400_000))), "space exceeded")
	adaptertest.WantError(t, errOf(registry.Probe(t.Context())), "out of space")
}

func TestRefusedConnectionIsNamed(t *testing.T) {
	t.Parallel()
	adaptertest.WantError(t, errOf(adaptertest.List(t, newRegistry(t, "etcd://user:"+secret+"@"+adaptertest.FreeAddr(t), group))), "connection refused")
}

func TestHeartbeatRepairsTheRecord(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	registry, announcer, admin := newRegistry(t, server.URL(), group), newAnnouncer(t, server.URL(), group), server.Client()
	ctx, record := t.Context(), adaptertest.Announce(t, announcer)
	key := registry.Key(record.InstanceID)
	leaseOf := func() clientv3.LeaseID {
		response, err := admin.Get(ctx, key+"/id")
		must(t, err)
		return clientv3.LeaseID(response.Kvs[0].Lease)
	}
	want, err := adaptertest.List(t, registry)
	must(t, err)
	for damage, inflict := range map[string]func() error{
		"a lapsed lease": func() error { return errOf(admin.Revoke(ctx, leaseOf())) },
		"a deleted leaf": func() error { return errOf(admin.Delete(ctx, key+"/endpoint/port")) },
		"a changed leaf": func() error { return errOf(admin.Put(ctx, key+"/version", "0")) },
		"a foreign leaf": func() error { return errOf(admin.Put(ctx, key+"/labels", "x")) },
		"a foreign leaf that outlives the lease": func() error {
			return errors.Join(errOf(admin.Put(ctx, key+"/labels", "x")), errOf(admin.Revoke(ctx, leaseOf())))
		},
	} {
		must(t, inflict())
		must(t, announcer.Announce(ctx, record, time.Hour))
		got, err := adaptertest.List(t, registry)
		if raw := got[record.InstanceID]; err != nil || raw.Digest != want[record.InstanceID].Digest || !raw.Leased {
			t.Errorf("after %s and a heartbeat: %+v, %v", damage, got, err)
		}
	}

	lease := leaseOf()
	remaining := func() int64 {
		response, err := admin.TimeToLive(ctx, lease)
		must(t, err)
		return response.TTL
	}
	adaptertest.Eventually(t, "the lease to age", func() bool { return remaining() < 3599 })
	adaptertest.Eventually(t, "a heartbeat to renew it", func() bool {
		return announcer.Announce(ctx, record, time.Hour) == nil && remaining() >= 3599
	})
	must(t, errOf(admin.Revoke(ctx, lease)))
	must(t, announcer.Withdraw(ctx, record))
	if got := porttest.Watch(t, registry).Goodbyes; len(got) != 1 {
		t.Errorf("goodbyes after withdrawing without a lease = %v", got)
	}
}

func TestWatchTellsEachKindOfChange(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	registry, announcer, admin := newRegistry(t, server.URL(), group), newAnnouncer(t, server.URL(), group), server.Client()
	ctx, hints := t.Context(), porttest.Watch(t, registry)

	record := adaptertest.Announce(t, announcer)
	if got := hints.Next(); len(got.Written.Sightings) != 1 || !got.Written.Sightings[0].Leased {
		t.Errorf("an announcement gave %+v, want the leased record", got)
	}
	must(t, announcer.Announce(ctx, record, time.Hour))
	if got := hints.Next(); len(got.Beats) != 1 || got.Beats[0].HeartbeatAt.IsZero() {
		t.Errorf("a heartbeat gave %+v, want a beat", got)
	}
	must(t, errOf(admin.Put(ctx, "/sorna/local/rollcall/appproxy-worker/goodbye/junk", "\x00")))
	must(t, errOf(admin.Put(ctx, registry.Key("by-hand")+"/health_status/last_heartbeat", "1")))
	if got := hints.Next(); !slices.Equal(got.Touched, []string{"by-hand"}) {
		t.Errorf("one new leaf gave %+v, want a touch", got)
	}
	must(t, errOf(admin.Delete(ctx, registry.Key(record.InstanceID), clientv3.WithPrefix())))
	if got := hints.Next(); !slices.Equal(got.Touched, []string{record.InstanceID}) {
		t.Errorf("a removal gave %+v, want a touch", got)
	}
}

func TestWatchStartsAfreshAfterACompaction(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	proxy := adaptertest.StartProxy(t, server.Addr())
	registry, announcer, admin := newRegistry(t, "etcd://"+proxy.Addr(), group), newAnnouncer(t, server.URL(), group), server.Client()
	left, hints := adaptertest.Announce(t, announcer), porttest.Watch(t, registry)

	proxy.Cut()
	t.Log("the watch ended:", hints.End())
	must(t, announcer.Withdraw(t.Context(), left))
	joined := adaptertest.Announce(t, announcer)
	latest, err := admin.Put(t.Context(), "unrelated", "")
	must(t, err)
	must(t, errOf(admin.Compact(t.Context(), latest.Header.Revision)))
	proxy.Heal()

	adaptertest.Identity(t, registry)
	if got := porttest.Watch(t, registry).Goodbyes; len(got) != 1 || got[0].InstanceID != left.InstanceID {
		t.Errorf("the new watch starts with %v, want the goodbye that was missed", got)
	}
	if listed, err := adaptertest.List(t, registry); err != nil || len(listed) != 1 || listed[joined.InstanceID].Content == nil {
		t.Errorf("listed %v, %v; want only the record that joined", listed, err)
	}
}

func TestPagesShowWholeRecordsAtOneRevision(t *testing.T) {
	t.Parallel()
	const fleet = 400 // more than a page
	server := etcdtest.Start(t)
	registry, admin := newRegistry(t, server.URL(), group), server.Client()
	fill(t, admin, registry, fleet)
	pages, seen := 0, map[string]bool{}
	_, err := registry.List(t.Context(), func(page ports.Reading) error {
		pages++
		for _, raw := range page.Sightings {
			seen[raw.InstanceID] = true
			must(t, errOf(raw.Content.Decode()))
		}
		return errOf(admin.Delete(t.Context(), registry.Key(""), clientv3.WithPrefix()))
	})
	if err != nil || len(seen) != fleet || pages < 2 {
		t.Errorf("listed %d records in %d pages, %v; want %d in several", len(seen), pages, err, fleet)
	}

	fill(t, admin, registry, fleet)
	_, err = registry.List(t.Context(), func(ports.Reading) error {
		latest, err := admin.Put(t.Context(), "unrelated", "")
		must(t, err)
		return errOf(admin.Compact(t.Context(), latest.Header.Revision))
	})
	adaptertest.WantError(t, err, "compacted")
}
