package porttest

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// RegistryServer is one running server, for [Registry] to use and to break.
type RegistryServer struct {
	// Open returns both sides of a group, which end with t.
	Open func(t *testing.T, group string) (ports.Registry, ports.Announcer)
	// Litter puts an entry that cannot be parsed at a registry's key.
	Litter func(key string) error
	// Remove deletes the record at a registry's key, with no goodbye.
	Remove func(key string) error
	// Flush loses everything in the server.
	Flush func() error
	// Stop and Start begin and end an outage. Start may be repeated.
	Stop, Start func()
	// Secret is in the server's URL, if not empty.
	Secret string
}

// DiscoveryStore is the former name of [RegistryServer].
//
// Deprecated: Use [RegistryServer].
type DiscoveryStore = RegistryServer

// Registry tests the contracts of [ports.Registry] and [ports.Announcer].
// It leaves the server stopped.
func Registry(t *testing.T, server RegistryServer) {
	for _, c := range []struct {
		name string
		run  func(*registryCase)
	}{
		{"an empty group is no error", emptyGroupIsNoError},
		{"a record reads as it was announced", recordReadsAsAnnounced},
		{"the largest record fits", largestRecordFits},
		{"a record that is too large is refused", oversizedRecordIsRefused},
		{"a listing has every record and one order", listingHasEveryRecord},
		{"other groups are not listed", otherGroupsAreNotListed},
		{"an entry that cannot be parsed is no error", litterIsNoError},
		{"a listing ends with the page's error", listingEndsWithPageError},
		{"a read leaves out what is absent", readLeavesOutTheAbsent},
		{"the digest follows content and not heartbeats", digestFollowsContent},
		{"a higher order shows the change", higherOrderShowsTheChange},
		{"writes are atomic", writesAreAtomic},
		{"a record is dropped after its TTL", recordIsDroppedAfterTTL},
		{"a heartbeat restores the record", heartbeatRestoresTheRecord},
		{"new and changed records cause hints", changesCauseHints},
		{"a heartbeat causes at most a beat or a touch", heartbeatCausesLittle},
		{"withdrawing says goodbye", withdrawingSaysGoodbye},
		{"a goodbye carries its reason", goodbyeCarriesItsReason},
		{"a keepalive lasts while it is renewed", keepaliveLastsWhileRenewed},
		{"a keepalive comes back after a flush", keepaliveComesBackAfterAFlush},
		{"an ended context fails every call", endedContextFailsEveryCall},
		{"the identity is shared and steady", identityIsSharedAndSteady},
		{"a flush changes the identity", flushChangesTheIdentity},
		{"an outage is an error and ends by itself", outageIsAnError},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newRegistryCase(t, server, "g"+uuid.NewString()[:8])) })
	}
}

// registryPatience only has to end a test that is failing anyway.
const registryPatience = 90 * time.Second

type registryCase struct {
	*testing.T
	server    RegistryServer
	group     string
	registry  ports.Registry
	announcer ports.Announcer
}

func newRegistryCase(t *testing.T, server RegistryServer, group string) *registryCase {
	registry, announcer := server.Open(t, group)
	return &registryCase{t, server, group, registry, announcer}
}

// SampleRecord returns a valid, normalized record of a new instance.
func SampleRecord(authority string) domain.Record {
	return domain.Record{
		InstanceID: uuid.NewString(), Authority: authority, Version: "1.2.3", PrometheusAddress: "192.0.2.1:9100",
		RegisteredAt: time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC),
		Spec: domain.Spec{
			Hostname: "192.0.2.1", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
			PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
		},
	}
}

func (c *registryCase) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *registryCase) await(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(registryPatience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c *registryCase) announce(record domain.Record) domain.Record {
	c.Helper()
	c.must(c.announcer.Announce(c.Context(), record, time.Hour))
	return record
}

func (c *registryCase) announceFleet(size int) (ids []string) {
	c.Helper()
	var announcing sync.WaitGroup
	var next atomic.Int32
	ids = make([]string, size)
	for range 4 {
		announcing.Go(func() {
			for i := int(next.Add(1)) - 1; i < size; i = int(next.Add(1)) - 1 {
				record := SampleRecord(fmt.Sprint("edge-", i))
				ids[i] = record.InstanceID
				if err := c.announcer.Announce(c.Context(), record, time.Hour); err != nil {
					c.Error(err)
				}
			}
		})
	}
	announcing.Wait()
	return ids
}

func (c *registryCase) list() map[string]ports.RawRecord {
	c.Helper()
	records := map[string]ports.RawRecord{} // the race detector sees pages that overlap
	var orders []ports.Order
	order, err := c.registry.List(c.Context(), func(page ports.Reading) error {
		orders = append(orders, page.Order)
		for _, raw := range page.Sightings {
			records[raw.InstanceID] = raw
		}
		return nil
	})
	c.must(err)
	for _, pageOrder := range orders {
		if pageOrder != order {
			c.Errorf("a page has order %d, want the listing's %d", pageOrder, order)
		}
	}
	return records
}

func (c *registryCase) read(ids ...string) ports.Reading {
	c.Helper()
	reading, err := c.registry.Read(c.Context(), ids)
	c.must(err)
	return reading
}

func (c *registryCase) readOne(id string) ports.RawRecord {
	c.Helper()
	records := c.read(id).Sightings
	if len(records) != 1 || records[0].InstanceID != id {
		c.Fatalf("Read(%q) = %+v, want that record", id, records)
	}
	return records[0]
}

func (c *registryCase) probe() domain.RegistryIdentity {
	c.Helper()
	identity, err := c.registry.Probe(c.Context())
	c.must(err)
	return identity
}
