package porttest

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func (c *registryCase) expectRecord(raw ports.RawRecord, want domain.Record) {
	c.Helper()
	if raw.Content == nil {
		c.Fatalf("the record of %s is missing", want.Authority)
	}
	if got, err := raw.Content.Decode(); err != nil || !reflect.DeepEqual(got, want) {
		c.Errorf("Decode() = %+v, %v\nwant %+v", got, err, want)
	}
}

func withLabels(record domain.Record, prefix string, n int, value string) domain.Record {
	record.Labels = map[string]string{}
	for i := range n {
		record.Labels[fmt.Sprint(prefix, i)] = value
	}
	return record
}

func emptyGroupIsNoError(c *registryCase) {
	if got := c.list(); len(got) != 0 {
		c.Errorf("listed %v, want nothing", got)
	}
}

func recordReadsAsAnnounced(c *registryCase) {
	plain, awkward := SampleRecord("edge-1"), SampleRecord(`<b>None</b> "é" \'`)
	awkward.InstanceID = "not.a-uuid*"
	awkward.Labels = map[string]string{"a/b c%2F": "None", "팀": "", "json": `["x"]`}
	awkward.Spec = domain.Spec{
		Hostname: "proxy.example.com", APIPort: 443, Protocol: domain.HTTP2, FrontendMode: domain.WildcardMode,
		TLSListen: true, TLSAdvertised: true, WildcardDomain: ".apps.example.com", WildcardTrafficPort: 8443,
		AcceptedTraffics: []domain.TrafficKind{domain.Inference, domain.Interactive}, FilteredAppsOnly: true,
		AppFilters:        []domain.AppFilter{{Key: "a", Value: "it's \"x\"\n\\"}, {Key: "b", Value: ""}},
		TraefikMarkerPath: "/run/markers",
	}
	c.announce(plain)
	c.announce(awkward)
	listed := c.list()
	for _, record := range []domain.Record{plain, awkward} {
		raw := c.readOne(record.InstanceID)
		c.expectRecord(raw, record)
		c.expectRecord(listed[record.InstanceID], record) // after its page has returned
		if got := listed[record.InstanceID].Digest; got != raw.Digest {
			c.Errorf("List has digest %d, Read has %d", got, raw.Digest)
		}
		if !raw.Leased && (raw.TTL <= 0 || raw.TTL > time.Hour) || raw.HeartbeatAt.IsZero() {
			c.Errorf("raw = %+v, want a heartbeat, and a lease or a TTL of up to an hour", raw)
		}
		if key := c.registry.Key(record.InstanceID); !strings.Contains(key, record.InstanceID) {
			c.Errorf("Key(%q) = %q", record.InstanceID, key)
		}
	}
}

func largestRecordFits(c *registryCase) {
	record := SampleRecord("edge-1")
	for _, prefix := range []string{"old", "new"} {
		record = c.announce(withLabels(record, prefix, domain.MaxLabels, strings.Repeat("x", 950)))
		c.expectRecord(c.readOne(record.InstanceID), record)
	}
}

func oversizedRecordIsRefused(c *registryCase) {
	record := withLabels(SampleRecord("edge-1"), "label", domain.MaxLabels, strings.Repeat("x", 1024))
	err := c.announcer.Announce(c.Context(), record, time.Hour)
	if fault, ok := errors.AsType[*domain.FieldError](err); !ok || fault.Field != "record" || len(c.list()) != 0 {
		c.Errorf("Announce = %v, want a FieldError about the record, and nothing stored", err)
	}
}

func listingHasEveryRecord(c *registryCase) {
	ids := c.announceFleet(70)
	slices.Sort(ids)
	if got := slices.Sorted(maps.Keys(c.list())); !slices.Equal(got, ids) {
		c.Errorf("listed %v, want %v", got, ids)
	}
	if got := len(c.read(ids...).Sightings); got != len(ids) {
		c.Errorf("read %d records, want %d", got, len(ids))
	}
}

func otherGroupsAreNotListed(c *registryCase) {
	cases := []*registryCase{c}
	for _, group := range []string{c.group + "-v2", c.group + ".v2", c.group[:5] + "*", c.group[:8] + "?"} {
		cases = append(cases, newRegistryCase(c.T, c.server, group))
	}
	var ids []string
	for _, each := range cases {
		ids = append(ids, each.announce(SampleRecord("edge-1")).InstanceID)
	}
	for i, each := range cases {
		if got := slices.Collect(maps.Keys(each.list())); !slices.Equal(got, ids[i:i+1]) {
			c.Errorf("group %q lists %v, want only %v", each.group, got, ids[i])
		}
	}
}

func litterIsNoError(c *registryCase) {
	record := c.announce(SampleRecord("edge-1"))
	c.must(c.server.Litter(c.registry.Key("litter")))
	listed := c.list()
	c.expectRecord(listed[record.InstanceID], record)
	if len(listed) != 2 {
		c.Fatalf("listed %v, want the litter too", listed)
	}
	for _, raw := range []ports.RawRecord{listed["litter"], c.readOne("litter")} {
		if _, err := raw.Content.Decode(); !errors.As(err, new(*domain.FieldError)) {
			c.Errorf("Decode() = %v, want a FieldError", err)
		}
	}
}

func listingEndsWithPageError(c *registryCase) {
	c.announceFleet(12)
	pages, errFull := 0, errors.New("full")
	_, err := c.registry.List(c.Context(), func(ports.Reading) error {
		pages++
		return errFull
	})
	if !errors.Is(err, errFull) || pages != 1 {
		c.Errorf("List = %v after %d pages, want %v after one", err, pages, errFull)
	}
}

func readLeavesOutTheAbsent(c *registryCase) {
	record := SampleRecord("edge-1")
	record.InstanceID = "edge-10"
	c.announce(record)
	if got := c.read("edge-1", "edge-10", "edge-100").Sightings; len(got) != 1 || got[0].InstanceID != "edge-10" {
		c.Errorf("Read = %+v, want only edge-10", got)
	}
	if got := c.read().Sightings; len(got) != 0 {
		c.Errorf("Read of no ids = %+v", got)
	}
}

func digestFollowsContent(c *registryCase) {
	record := c.announce(withLabels(SampleRecord("edge-1"), "label", 2, "x"))
	first := c.readOne(record.InstanceID)
	c.await("a new heartbeat", func() bool {
		return !c.readOne(c.announce(record).InstanceID).HeartbeatAt.Equal(first.HeartbeatAt)
	})
	if c.readOne(record.InstanceID).Digest != first.Digest {
		c.Error("a heartbeat changed the digest")
	}
	changed := c.readOne(c.announce(withLabels(record, "label", 1, "x")).InstanceID)
	c.expectRecord(changed, withLabels(record, "label", 1, "x"))
	if changed.Digest == first.Digest {
		c.Error("dropping a label left the digest as it was")
	}
}

func higherOrderShowsTheChange(c *registryCase) {
	record := SampleRecord("edge-1")
	before := c.read(record.InstanceID).Order
	c.announce(record)
	during, err := c.registry.List(c.Context(), func(ports.Reading) error { return nil })
	c.must(err)
	c.must(c.announcer.Withdraw(c.Context(), record))
	if after := c.read(record.InstanceID).Order; before >= during || during >= after {
		c.Errorf("orders around two changes = %d, %d, %d, want them to rise", before, during, after)
	}
}

func writesAreAtomic(c *registryCase) {
	versions := []domain.Record{withLabels(SampleRecord("edge-1"), "a", 3, "x")}
	versions = append(versions, withLabels(versions[0], "b", 2, "y"))
	versions[1].Spec.APIPort++
	c.announce(versions[0])
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 20 {
			if err := c.announcer.Announce(c.Context(), versions[i%2], time.Hour); err != nil {
				c.Error(err)
			}
		}
	})
	for range 40 {
		raw := c.readOne(versions[0].InstanceID)
		got, err := raw.Content.Decode()
		whole := reflect.DeepEqual(got, versions[0]) || reflect.DeepEqual(got, versions[1])
		if err != nil || !whole || raw.TTL <= 0 && !raw.Leased {
			c.Fatalf("saw %+v, %v, with TTL %v; want one whole version that expires", got, err, raw.TTL)
		}
	}
}

func recordIsDroppedAfterTTL(c *registryCase) {
	kept, dropped := c.announce(SampleRecord("edge-1")), c.announce(SampleRecord("edge-2"))
	c.must(c.announcer.Announce(c.Context(), dropped, 50*time.Millisecond))
	c.await("the record to expire", func() bool { return len(c.read(dropped.InstanceID).Sightings) == 0 })
	c.expectRecord(c.readOne(kept.InstanceID), kept)
}

func heartbeatRestoresTheRecord(c *registryCase) {
	record := c.announce(SampleRecord("edge-1"))
	c.must(c.server.Remove(c.registry.Key(record.InstanceID)))
	if got := c.list(); len(got) != 0 {
		c.Fatalf("listed %v after its removal", got)
	}
	c.expectRecord(c.readOne(c.announce(record).InstanceID), record)
}
