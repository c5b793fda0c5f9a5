package chaos

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

const pollEvery = 100 * time.Millisecond

// trial is one fault on a rig of its own.
type trial struct {
	*rig
	form        form
	record      record
	living      map[string][]*worker                // by store URL, oldest first
	hosted      map[harness.Setup][]*harness.Worker // likewise
	dead        int
	subscribers []*subscriber
}

func runTrial(t *testing.T, form form, fault fault) record {
	tr := &trial{rig: startRig(t, form.timing, fault.store), form: form, living: map[string][]*worker{}, hosted: map[harness.Setup][]*harness.Worker{}}
	tr.record.diedAt = map[string]time.Time{}
	for name, transport := range transports {
		for home := range tr.coordinators {
			tr.watch(&subscriber{name: fmt.Sprint(name, " ", home), transport: transport, home: home})
		}
		tr.watch(&subscriber{name: "restless " + name, transport: transport, hopEvery: 7})
	}
	if tr.network != nil {
		tr.joinHosts(form.hosted, 0)
	} else {
		tr.join(tr.storeURLs[0], form.announced)
		tr.join(directly, form.direct)
	}
	tr.awaitFleet(len(tr.record.diedAt), 0)
	tr.record.before, _ = tr.readDatabase()

	fault.inflict(tr)
	tr.end()

	tr.record.lossLimit = form.lossLimit
	time.Sleep(time.Until(tr.record.endedAt.Add(form.aftermath)))
	tr.expect(tr.fleetOf(len(tr.record.diedAt)-tr.dead, tr.dead))
	tr.record.readAt = time.Now()
	tr.record.after, tr.record.log = tr.readDatabase()
	head, deadline := tr.record.log[len(tr.record.log)-1].seq, time.Now().Add(adaptertest.Patience)
	for _, s := range tr.subscribers {
		tr.record.streams = append(tr.record.streams, s.streamUpTo(head, deadline))
	}
	return tr.record
}

// fleetOf asks for health only in a timed form: on a loaded machine every stall
// starts a hold.
func (tr *trial) fleetOf(living, dead int) sign {
	return sign{fmt.Sprintf("a healthy fleet of %d ALIVE and %d LOST", living, dead), func(s client.Status) bool {
		return s.AliveWorkers == living && s.LostWorkers == dead && (s.Health == "HEALTHY" || !tr.form.timed())
	}}
}

func (tr *trial) awaitFleet(living, dead int) {
	fleet := tr.fleetOf(living, dead)
	for _, c := range tr.coordinators {
		c.AwaitStatus(fleet.name, fleet.in)
	}
}

func (tr *trial) watch(s *subscriber) { tr.subscribers = append(tr.subscribers, tr.subscribe(s)) }

func (tr *trial) join(storeURL string, count int) {
	for range count {
		authority := fmt.Sprint("worker-", len(tr.record.diedAt))
		tr.record.diedAt[authority] = time.Time{}
		w := tr.newWorker(authority, storeURL)
		w.start()
		tr.living[storeURL] = append(tr.living[storeURL], w)
	}
}

// churn crashes a tenth of each kind of worker, and starts as many new ones. On
// hosts it only crashes one of each kind.
func (tr *trial) churn() {
	tr.crashHosted()
	for storeURL, workers := range tr.living {
		count := max(len(workers)/10, 1)
		for _, w := range workers[:count] {
			tr.record.diedAt[w.config.Record.Authority] = time.Now()
			w.crash()
		}
		tr.dead += count
		tr.living[storeURL] = workers[count:]
		tr.join(storeURL, count)
	}
}

// endure churns, and lets the fault last.
func (tr *trial) endure() {
	tr.churn()
	time.Sleep(tr.form.outage)
}

// end notes that the fault is over, unless that is known already.
func (tr *trial) end() {
	if tr.record.endedAt.IsZero() {
		tr.record.endedAt = time.Now()
	}
}

// sign is something that discoveryStatus can say.
type sign struct {
	name string
	in   func(client.Status) bool
}

var (
	storeFailing = sign{"a failing store", func(s client.Status) bool {
		return s.Health != "HEALTHY" && len(s.Backends) == 1 && s.Backends[0].LastError != nil
	}}
	storeHeld = sign{"a hold", func(s client.Status) bool { return len(s.Backends) == 1 && s.Backends[0].Hold != nil }}

	databaseFailing = sign{"a failing database", func(s client.Status) bool { return s.Health != "HEALTHY" && s.DatabaseError != nil }}
	writesFailing   = sign{"failing writes", func(s client.Status) bool { return s.Health != "HEALTHY" && s.WriteError != nil }}
	leading         = sign{"that it leads", func(s client.Status) bool { return s.Leader }}
)

// expect records whether each coordinator shows the sign.
func (tr *trial) expect(sign sign) {
	for _, c := range tr.coordinators {
		tr.expectOf(c, sign)
	}
}

func (tr *trial) expectOf(c *harness.Coordinator, sign sign) {
	ctx, cancel := context.WithTimeout(tr.t.Context(), adaptertest.Patience)
	defer cancel()
	shown := false
	for ; ctx.Err() == nil; time.Sleep(pollEvery) {
		status, err := c.Client.Status(ctx)
		if shown = err == nil && sign.in(status); shown {
			break
		}
	}
	tr.record.symptoms = append(tr.record.symptoms, symptom{sign.name, shown})
}

// awaitTakeover records how long after since the follower came to lead.
func (tr *trial) awaitTakeover(follower *harness.Coordinator, since time.Time, limit time.Duration) {
	tr.expectOf(follower, leading)
	tr.record.takeover = time.Since(since)
	if tr.form.timed() {
		tr.record.takeoverLimit = limit
	}
}
