package adaptertest

import (
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

// WantError fails the test unless err says text.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one that says %q", err, text)
	}
}

// Announce writes a new instance of "edge-1" that outlasts the test.
func Announce(t testing.TB, announcer ports.Announcer) domain.Record {
	t.Helper()
	record := porttest.SampleRecord("edge-1")
	must(t, announcer.Announce(t.Context(), record, time.Hour))
	return record
}

// List returns one listing, by instance id.
func List(t testing.TB, registry ports.Registry) (map[string]ports.RawRecord, error) {
	records := map[string]ports.RawRecord{}
	_, err := registry.List(t.Context(), func(page ports.Reading) error {
		for _, raw := range page.Sightings {
			records[raw.InstanceID] = raw
		}
		return nil
	})
	return records, err
}

// Identity waits until the registry answers.
func Identity(t *testing.T, registry ports.Registry) (identity domain.RegistryIdentity) {
	t.Helper()
	Eventually(t, "a probe to succeed", func() bool {
		var err error
		identity, err = registry.Probe(t.Context())
		return err == nil
	})
	return identity
}
