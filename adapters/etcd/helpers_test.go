package etcd_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

const group = domain.DefaultServiceGroup

func newRegistry(t testing.TB, url, group string) *etcd.Registry {
	t.Helper()
	registry, err := etcd.NewRegistry(url, group, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { registry.Close() })
	return registry
}

func newAnnouncer(t testing.TB, url, group string) *etcd.Announcer {
	t.Helper()
	announcer, err := etcd.NewAnnouncer(url, group, nil)
	must(t, err)
	t.Cleanup(func() { announcer.Close() })
	return announcer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one that says %q", err, text)
	}
}

func announce(t testing.TB, announcer ports.Announcer) domain.Record {
	t.Helper()
	record := porttest.SampleRecord("edge-1")
	must(t, announcer.Announce(t.Context(), record, time.Hour))
	return record
}

func list(t testing.TB, registry ports.Registry) (map[string]ports.Sighting, error) {
	sightings := map[string]ports.Sighting{}
	_, err := registry.List(t.Context(), func(page ports.Reading) error {
		for _, sighting := range page.Sightings {
			sightings[sighting.InstanceID] = sighting
		}
		return nil
	})
	return sightings, err
}

// identity waits until the store answers.
func identity(t *testing.T, registry ports.Registry) (identity domain.StoreIdentity) {
	t.Helper()
	adaptertest.Eventually(t, "a probe to succeed", func() bool {
		var err error
		identity, err = registry.Probe(t.Context())
		return err == nil
	})
	return identity
}
