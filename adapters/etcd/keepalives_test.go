package etcd_test

import (
	"errors"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func TestKeepalivesNeedTheirPrefixAndNothingElseNeedsIt(t *testing.T) {
	t.Parallel()
	const records, ours = "/sorna/local/ai/backend/service_discovery/appproxy-worker/", "/sorna/local/rollcall/appproxy-worker/"
	cluster := etcdtest.StartCluster(t, etcdtest.Options{Members: 1, Auth: true})
	cluster.AddUser("without", secret, nil, []string{records, ours + "goodbye/"})
	cluster.AddUser("worker", secret, nil, []string{records, ours + "goodbye/", ours + "keepalive/"})
	cluster.AddUser("coordinator", secret, []string{records, ours + "goodbye/", ours + "keepalive/"}, []string{ours + "marker"})
	as := func(user string) string { return cluster.URLAs(url.UserPassword(user, secret)) }
	record := porttest.SampleRecord("edge")
	record.Keepalive = time.Hour
	ids := []string{record.InstanceID}

	registry, announcer := newRegistry(t, as("without"), group), newAnnouncer(t, as("without"), group)
	if write, read := errOf(announcer.KeepAlive(t.Context(), record)), errOf(registry.Keepalives(t.Context(), ids)); !errors.Is(write, domain.ErrForbidden) || !errors.Is(read, domain.ErrForbidden) {
		t.Errorf("writing = %v, reading = %v; want ErrForbidden", write, read)
	}
	hints := porttest.Watch(t, registry)
	must(t, announcer.Announce(t.Context(), record, time.Hour))
	if hint := hints.Next(); len(hint.Written.Sightings) != 1 {
		t.Errorf("hint = %+v, want the record", hint)
	}

	registry, announcer = newRegistry(t, as("coordinator"), group), newAnnouncer(t, as("worker"), group)
	hints = porttest.Watch(t, registry)
	must(t, errOf(announcer.KeepAlive(t.Context(), record)))
	before := adaptertest.Identity(t, registry)
	for range 12 {
		must(t, errOf(announcer.KeepAlive(t.Context(), record)))
	}
	left, err := registry.KeepalivesLeft(t.Context(), ids)
	if hint, after := hints.Next(), adaptertest.Identity(t, registry); err != nil || len(left) != 1 || !slices.Equal(hint.Touched, ids) || after != before {
		t.Errorf("left = %v, %v; hint = %+v; identity %v, then %v; want one keepalive, its hint and no new revision", left, err, hint, before, after)
	}
}
