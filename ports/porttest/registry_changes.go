package porttest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// awaitChange passes over other hints, and checks the record if the hint has it.
func (c *registryCase) awaitChange(hints *Hints, record domain.Record) {
	c.Helper()
	for {
		hint := hints.Next()
		for _, raw := range hint.Written.Sightings {
			if raw.InstanceID == record.InstanceID {
				c.expectRecord(raw, record)
				if now := c.read(record.InstanceID); now.Order < hint.Written.Order || now.Sightings[0].Digest != raw.Digest {
					c.Errorf("the hint has %+v, but a later read has %+v", hint.Written, now)
				}
				return
			}
		}
		if slices.Contains(hint.Touched, record.InstanceID) {
			return
		}
	}
}

func changesCauseHints(c *registryCase) {
	hints := Watch(c.T, c.registry)
	record := c.announce(withLabels(SampleRecord("edge-1"), "label", 2, "x"))
	c.awaitChange(hints, record)
	c.awaitChange(hints, c.announce(withLabels(record, "label", 1, "y")))
}

func heartbeatCausesLittle(c *registryCase) {
	record := c.announce(SampleRecord("edge-1"))
	hints := Watch(c.T, c.registry)
	c.announce(record)
	c.must(c.announcer.Withdraw(c.Context(), record)) // marks the end of the heartbeat's hints
	for hint := hints.Next(); len(hint.Goodbyes) == 0; hint = hints.Next() {
		if len(hint.Written.Sightings) > 0 || hint.Mode != "" {
			c.Errorf("a heartbeat caused %+v", hint)
		}
	}
}

func withdrawingSaysGoodbye(c *registryCase) {
	record, unknown, other := c.announce(SampleRecord("edge-1")), SampleRecord("edge-2"), c.announce(SampleRecord("edge-1"))
	hints := Watch(c.T, c.registry)
	for _, leaver := range []domain.Record{record, record, unknown} {
		c.must(c.announcer.Withdraw(c.Context(), leaver))
		want := domain.Goodbye{Authority: leaver.Authority, InstanceID: leaver.InstanceID}
		c.await("the goodbye", func() bool { return slices.Contains(hints.Next().Goodbyes, want) })
	}
	if listed := c.list(); len(listed) != 1 || listed[other.InstanceID].Content == nil {
		c.Errorf("listed %v, want only the other instance", listed)
	}
}

// errorsOfEveryCall fails the test if any call succeeds.
func (c *registryCase) errorsOfEveryCall(ctx context.Context) (errs []error) {
	c.Helper()
	record := SampleRecord("edge-1")
	_, listErr := c.registry.List(ctx, func(ports.Reading) error { return nil })
	_, readErr := c.registry.Read(ctx, []string{record.InstanceID})
	_, probeErr := c.registry.Probe(ctx)
	for call, err := range map[string]error{
		"List": listErr, "Read": readErr, "Probe": probeErr,
		"Watch":    c.registry.Watch(ctx, func(ports.Hint) {}),
		"Announce": c.announcer.Announce(ctx, record, time.Hour),
		"Withdraw": c.announcer.Withdraw(ctx, record),
	} {
		if err == nil {
			c.Fatalf("%s succeeded", call)
		}
		errs = append(errs, err)
	}
	return errs
}

func endedContextFailsEveryCall(c *registryCase) {
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	for _, err := range c.errorsOfEveryCall(ctx) {
		if !errors.Is(err, context.Canceled) {
			c.Errorf("got %v, want context.Canceled", err)
		}
	}
}

func identityIsSharedAndSteady(c *registryCase) {
	first := c.probe()
	c.must(c.announcer.Withdraw(c.Context(), c.announce(SampleRecord("edge-1"))))
	other := newRegistryCase(c.T, c.server, c.group)
	if later := other.probe(); first.Name == "" || later.Name != first.Name || later.Revision < first.Revision {
		c.Errorf("one coordinator saw %+v, and then another saw %+v", first, later)
	}
	if got, want := other.registry.Address(), c.registry.Address(); got != want || got == "" {
		c.Errorf("addresses = %q and %q, want the same", got, want)
	}
}

func flushChangesTheIdentity(c *registryCase) {
	record := c.announce(SampleRecord("edge-1"))
	identity, order := c.probe(), c.read(record.InstanceID).Order
	c.must(c.server.Flush())
	if after := c.read(record.InstanceID); len(after.Sightings) != 0 || after.Order <= order {
		c.Errorf("Read after a flush = %+v, want nothing, and an order above %d", after, order)
	}
	if c.probe().Name == identity.Name {
		c.Error("the identity outlived a flush")
	}
}

func outageIsAnError(c *registryCase) {
	hints := Watch(c.T, c.registry)
	c.server.Stop()
	texts := []string{hints.End().Error(), c.registry.Address(), c.announcer.Address()}
	c = newRegistryCase(c.T, c.server, c.group) // made while the server is down
	for _, err := range c.errorsOfEveryCall(c.Context()) {
		texts = append(texts, err.Error())
	}
	if all := strings.Join(texts, "\n"); c.server.Secret != "" && strings.Contains(all, c.server.Secret) {
		c.Errorf("the secret is shown in:\n%s", all)
	}

	var monitor sync.WaitGroup
	var changes atomic.Int32
	monitor.Go(func() { c.announcer.Monitor(c.Context(), func() { changes.Add(1) }) })
	c.Cleanup(monitor.Wait)
	c.await("Monitor to report the return", func() bool {
		c.server.Start()
		return changes.Load() > 0
	})
	record := SampleRecord("edge-1")
	c.await("calls to succeed", func() bool {
		_, err := c.registry.Probe(c.Context())
		return err == nil && c.announcer.Announce(c.Context(), record, time.Hour) == nil
	})
	c.expectRecord(c.list()[record.InstanceID], record)

	before := changes.Load()
	c.server.Stop()
	c.await("Monitor to report the break", func() bool { return changes.Load() > before })
}
