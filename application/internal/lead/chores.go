package lead

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// mirrorEvery is how soon a status that Backend.AI writes reaches subscribers.
	mirrorEvery = time.Second
	pruneEvery  = 10 * time.Minute
)

func (t *term) keepRepairing(ctx context.Context) {
	interval := t.PollInterval
	if t.Writer.Sharing != nil {
		interval = min(interval, mirrorEvery)
	}
	t.repeat(ctx, interval, "compare the workers table with what we wrote", t.repair)
}

func (t *term) repair(ctx context.Context) error {
	drifted, err := t.leadership.Drifted(ctx)
	t.queue.Together(func() {
		for _, authority := range drifted {
			t.queue.Repair(authority)
		}
	})
	return err
}

func (t *term) keepPruning(ctx context.Context) {
	t.repeat(ctx, min(pruneEvery, t.Retention/4), "remove old events", func(ctx context.Context) error {
		return t.leadership.Prune(ctx, time.Now().Add(-t.Retention))
	})
}

func (t *term) keepSharing(ctx context.Context) {
	t.repeat(ctx, mirrorEvery, "keep Backend.AI's coordinator from timing our workers out", t.Writer.Sharing.Sweep)
}

// timeOut ends silent direct instances and expired cordons. Silence counts only
// while we and the database have been able to take heartbeats.
func (t *term) timeOut(ctx context.Context) {
	// A heartbeat reaches the database up to a tick late.
	silence := t.DirectTimeout + t.DirectBeats.Interval
	// A shorter pause cannot cost a worker its three heartbeats, and to start afresh
	// at every hiccup would keep the dead ALIVE on a busy machine.
	harmless := max(t.DirectTimeout/4, min(2*time.Second, t.DirectTimeout/2))
	listeningSince := time.Now()
	answeredAt := listeningSince
	t.repeat(ctx, t.DirectBeats.Interval, "time out direct workers and cordons", func(ctx context.Context) error {
		overdue, err := t.leadership.Overdue(ctx, silence, time.Now())
		now := time.Now()
		pause := max(now.Sub(answeredAt)-t.DirectBeats.Interval, t.DirectBeats.Stuck())
		if err != nil || pause > harmless {
			listeningSince = now
		}
		answeredAt = now
		for _, authority := range overdue.ExpiredCordons {
			t.queue.Repair(authority)
		}
		if err != nil || len(overdue.Silent) == 0 || now.Sub(listeningSince) < silence {
			return err
		}
		err = t.endSilent(ctx, overdue.Silent)
		answeredAt = time.Now()
		if err != nil {
			listeningSince = answeredAt
		}
		return err
	})
}

// endSilent bypasses the queue, whose retries could outlast the silence.
func (t *term) endSilent(ctx context.Context, silent []domain.InstanceRef) error {
	const maxAtOnce = 5000
	var authorities []string
	intents := map[string]domain.Intent{}
	for _, ref := range silent[:min(len(silent), maxAtOnce)] {
		intent, known := intents[ref.Authority]
		if !known {
			authorities = append(authorities, ref.Authority)
		}
		intent.Ended = append(intent.Ended, domain.Ending{Backend: ref.Backend, InstanceID: ref.InstanceID, Reason: domain.HeartbeatExpired})
		intents[ref.Authority] = intent
	}
	_, err := t.Writer.Apply(ctx, t.leadership, authorities, intents)
	return err
}
