// Package commit is the one path by which workers change: it runs
// [domain.Reconcile] inside the database's transaction, and then tells the feed and
// the log. Everything in it is safe for concurrent use.
package commit

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Writer commits intents.
type Writer struct {
	// Publish receives each commit's changes.
	Publish func([]domain.Change)
	// Sharing is nil unless Backend.AI's coordinator writes the table too.
	Sharing *Sharing
	Log     *slog.Logger
	// Priority pauses readers during a commit.
	Priority pace.Priority

	mu     sync.Mutex // guards counts
	counts Counts
}

// Counts are totals since the process started.
type Counts struct {
	Commits, Failures uint64
	StatusChanges     map[domain.Reason]uint64
}

// Counts returns a copy of the totals.
func (w *Writer) Counts() Counts {
	w.mu.Lock()
	defer w.mu.Unlock()
	counts := w.counts
	counts.StatusChanges = maps.Clone(counts.StatusChanges)
	return counts
}

// Apply commits each authority's intent in one transaction. An authority with
// no intent is only repaired or mirrored.
func (w *Writer) Apply(ctx context.Context, db ports.Updater, authorities []string, intents map[string]domain.Intent) (ports.Commit, error) {
	return w.update(ctx, db.Update, authorities, w.decider(ctx, intents))
}

// Expire commits the timeouts of direct instances, whose ids are given by
// authority, as far as timer still finds them due under the log's lock.
func (w *Writer) Expire(ctx context.Context, db ports.Updater, timer *liveness.DirectTimer, silent map[string][]string) error {
	lastSeen := w.Sharing.read(ctx)
	_, err := w.update(ctx, db.Update, slices.Sorted(maps.Keys(silent)), func(stored domain.Stored) domain.Outcome {
		return w.reconcile(stored, domain.Intent{Evidence: timer.Expire(silent[stored.Worker.Authority], stored)}, lastSeen)
	})
	return err
}

func (w *Writer) decider(ctx context.Context, intents map[string]domain.Intent) ports.Decide {
	lastSeen := w.Sharing.prepare(ctx, intents)
	return func(stored domain.Stored) domain.Outcome {
		return w.reconcile(stored, intents[stored.Worker.Authority], lastSeen)
	}
}

func (w *Writer) reconcile(stored domain.Stored, intent domain.Intent, lastSeen liveness.LastSeen) domain.Outcome {
	return domain.Reconcile(stored, intent, domain.Setting{
		// Taken under the log's lock, so that times follow the order of events.
		Now:              time.Now().UTC().Truncate(time.Microsecond),
		NewID:            uuid.New,
		Shared:           w.Sharing != nil,
		BackendAIVouches: lastSeen.State(stored.Worker.Authority) == liveness.Live,
	})
}

type updateFunc func(context.Context, []string, ports.Decide) (ports.Commit, error)

func (w *Writer) update(ctx context.Context, update updateFunc, authorities []string, decide ports.Decide) (ports.Commit, error) {
	defer w.Priority.Begin()()
	commit, err := update(ctx, authorities, decide)
	w.Publish(commit.Changes)
	w.count(commit, err)
	for _, change := range commit.Changes {
		w.log(ctx, change.Event)
	}
	return commit, err
}

func (w *Writer) count(commit ports.Commit, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.counts.Failures++
		return
	}
	w.counts.Commits++
	if w.counts.StatusChanges == nil {
		w.counts.StatusChanges = map[domain.Reason]uint64{}
	}
	for _, change := range commit.Changes {
		if change.Kind == domain.StatusEvent {
			w.counts.StatusChanges[change.Reason]++
		}
	}
}

func (w *Writer) log(ctx context.Context, e domain.Event) {
	authority, source := slog.String("authority", e.Authority), slog.String("source", string(e.Source))
	var actor slog.Attr // left out of the line while it is empty
	if e.Actor != "" {
		actor = slog.String("actor", e.Actor)
	}
	switch e.Kind {
	case domain.StatusEvent:
		level, attrs := slog.LevelInfo, []slog.Attr{authority, slog.String("status", string(e.To)), source, slog.String("reason", string(e.Reason)), actor}
		if e.Note != "" {
			attrs = append(attrs, slog.Bool("unexpected", e.LostUnexpectedly), slog.String("note", e.Note))
		}
		if e.LostUnexpectedly {
			level = slog.LevelWarn
		}
		w.Log.LogAttrs(ctx, level, "worker status changed", attrs...)
	case domain.SpecEvent:
		w.Log.LogAttrs(ctx, slog.LevelInfo, "worker spec changed", authority, source, slog.Any("fields", e.Fields))
	case domain.InstancesEvent:
		w.Log.LogAttrs(ctx, slog.LevelInfo, "worker instances changed", authority, source, slog.String("note", e.Note), actor)
	case domain.CordonEvent:
		w.Log.LogAttrs(ctx, slog.LevelInfo, "worker cordon changed", authority, slog.String("note", e.Note), actor)
	}
}
