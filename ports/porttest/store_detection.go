package porttest

import (
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var detectionCases = map[string]func(*storeCase){
	"losses and probes are kept with their worker": (*storeCase).lossesAndProbes,
	"direct heartbeats can be read back":           (*storeCase).directHeartbeats,
}

// lossesAndProbes changes many workers at once, since a database may then write otherwise.
func (c *storeCase) lossesAndProbes() {
	var names []string
	joins, verdicts, goodbyes := map[string]domain.Intent{}, map[string]domain.Intent{}, map[string]domain.Intent{}
	for i := range 70 {
		instance := portInstance(fmt.Sprintf("edge-%02d", i), domain.SourceRedis)
		name := instance.Authority
		names, joins[name] = append(names, name), seenIntent(instance)
		if i%2 == 0 {
			probe := domain.Probe{URL: instance.Spec.APIURL(), Trusted: true, Ended: []string{instance.InstanceID}}
			verdicts[name] = domain.Intent{Probes: []domain.ProbeReport{{Probe: probe, Verdict: domain.Refused, Seen: `it's "refused" ?`}}}
		}
		if i%3 == 0 {
			goodbyes[name] = domain.Intent{Evidence: domain.Evidence{Goodbyes: []domain.Goodbye{{Authority: name, InstanceID: instance.InstanceID}}}}
		}
	}
	var events []domain.Event
	for _, intents := range []map[string]domain.Intent{joins, verdicts, goodbyes} {
		c.now = c.now.Add(time.Second)
		for _, change := range c.update(names, c.decide(intents)).Changes {
			events = append(events, change.Event)
			c.equal("worker as stored", c.stored(change.Authority).Worker, *change.Worker)
		}
	}
	c.equal("events", c.log(), events)
	unexpected := c.workers(domain.WorkerQuery{Filter: domain.WorkerFilter{LostUnexpectedly: new(true)}, Limit: 1, WithCount: true})
	c.equal("lost unexpectedly", []any{unexpected.Count, unexpected.Workers[0].Loss.Seen}, []any{35 - 12, `it's "refused" ?`})
	inherited, err := c.lead(c.Store).Inherit(c.Context())
	c.ok(err)
	c.equal("probed workers", len(inherited.Probed), 35)
}

func (c *storeCase) directHeartbeats() {
	reader, ok := c.Peer.(ports.HeartbeatReader)
	if !ok {
		c.Skip("the database is no ports.HeartbeatReader")
	}
	direct := portInstance("edge", domain.SourceDirect)
	c.join(direct, portInstance("edge", domain.SourceRedis))
	savedAt := time.Now()
	c.ok(c.Store.SaveHeartbeats(c.Context(), []ports.Heartbeat{{InstanceRef: direct.Ref()}}))
	got, err := reader.DirectHeartbeats(c.Context())
	c.ok(err)
	if len(got) != 1 || got[0].InstanceRef != direct.Ref() || got[0].Age < 0 || got[0].Age > time.Since(savedAt)+time.Millisecond {
		c.Errorf("DirectHeartbeats = %+v, want the direct instance's, just saved", got)
	}
}
