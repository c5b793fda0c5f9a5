package porttest

import (
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func goodbyeCarriesItsReason(c *registryCase) {
	withdrawer, ok := c.announcer.(ports.FailureWithdrawer)
	if !ok {
		c.Skip("the announcer is no ports.FailureWithdrawer")
	}
	record := c.announce(SampleRecord("edge"))
	hints := Watch(c.T, c.registry)
	next := func() (goodbyes []domain.Goodbye) {
		for len(goodbyes) == 0 {
			goodbyes = hints.Next().Goodbyes
		}
		return goodbyes
	}
	c.must(withdrawer.WithdrawFor(c.Context(), record, domain.Refused))
	plain := domain.Goodbye{Authority: "edge", InstanceID: record.InstanceID}
	failed := domain.Goodbye{Authority: "edge", InstanceID: record.InstanceID, Reason: domain.Refused}
	if got := next(); !slices.Equal(got, []domain.Goodbye{failed}) {
		c.Errorf("goodbyes = %+v, want %+v", got, failed)
	}
	if stored := Watch(c.T, c.registry).Goodbyes; slices.Contains(stored, plain) {
		c.Errorf("a later watch has the goodbye without its reason: %+v", stored)
	}
	c.must(c.announcer.Withdraw(c.Context(), record))
	if got := next(); !slices.Equal(got, []domain.Goodbye{plain}) {
		c.Errorf("goodbyes = %+v, want %+v", got, plain)
	}
	if stored := Watch(c.T, c.registry).Goodbyes; slices.Contains(stored, failed) {
		c.Errorf("a later watch still has the reason: %+v", stored)
	}
}

type keepaliveCase struct {
	*registryCase
	writer ports.KeepaliveWriter
	reader ports.KeepaliveReader
}

func (c *registryCase) withKeepalives() keepaliveCase {
	writer, writes := c.announcer.(ports.KeepaliveWriter)
	reader, reads := c.registry.(ports.KeepaliveReader)
	if !writes || !reads {
		c.Skip("the backend has no keepalives")
	}
	return keepaliveCase{c, writer, reader}
}

func (c keepaliveCase) renew(record domain.Record) (created bool) {
	c.Helper()
	created, err := c.writer.KeepAlive(c.Context(), record)
	c.must(err)
	return created
}

func (c keepaliveCase) look(record domain.Record) (left time.Duration, present bool) {
	c.Helper()
	found, err := c.reader.Keepalives(c.Context(), []string{"unknown", record.InstanceID})
	c.must(err)
	if _, invented := found["unknown"]; invented {
		c.Errorf("Keepalives = %v, which has one that was never written", found)
	}
	left, present = found[record.InstanceID]
	return left, present
}

func (h *Hints) awaitTouch(instanceID string) {
	h.t.Helper()
	for touched := false; !touched; {
		touched = slices.Contains(h.Next().Touched, instanceID)
	}
}

func keepaliveLastsWhileRenewed(r *registryCase) {
	c, record := r.withKeepalives(), SampleRecord("edge")
	record.Keepalive = time.Hour
	raw := c.readOne(c.announce(record).InstanceID)
	if decoded, err := raw.Content.Decode(); err != nil || raw.Keepalive != time.Hour || decoded.Keepalive != time.Hour {
		c.Errorf("the claim reads as %v and decodes as %v, %v; want an hour", raw.Keepalive, decoded.Keepalive, err)
	}
	hints := Watch(c.T, c.registry)
	if first, second := c.renew(record), c.renew(record); !first || second {
		c.Errorf("created = %v and then %v, want only the first time", first, second)
	}
	hints.awaitTouch(record.InstanceID)
	left, err := c.reader.KeepalivesLeft(c.Context(), []string{record.InstanceID, "unknown"})
	if got := left[record.InstanceID]; err != nil || len(left) != 1 || got > time.Hour || got < time.Hour-registryPatience {
		c.Errorf("KeepalivesLeft = %v, %v; want one of nearly an hour", left, err)
	}
	if listed := c.list(); len(listed) != 1 {
		c.Errorf("a listing has %d records, want the keepalive to be none", len(listed))
	}
	lookAgainIn, present := c.look(record)
	if !present {
		c.Error("the keepalive is missing")
	}

	brief := SampleRecord("brief")
	brief.Keepalive = time.Second
	c.renew(brief)
	if hints.awaitTouch(brief.InstanceID); lookAgainIn == 0 {
		hints.awaitTouch(brief.InstanceID) // the promised hint of its lapse
	}
	c.await("the keepalive to lapse", func() bool { _, present := c.look(brief); return !present })
	if !c.renew(brief) {
		c.Error("the renewal after a lapse reports no creation")
	}
}

func keepaliveComesBackAfterAFlush(r *registryCase) {
	c, record := r.withKeepalives(), SampleRecord("edge")
	record.Keepalive = time.Hour
	c.renew(record)
	c.must(c.server.Flush())
	c.await("a renewal to create it", func() bool { return c.renew(record) })
	if _, present := c.look(record); !present {
		c.Error("the keepalive is missing")
	}
}
