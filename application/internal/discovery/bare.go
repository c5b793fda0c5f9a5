package discovery

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/commit"
	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// matchEvery bounds the look-ups for bare records whose workers never come.
const matchEvery = 500 * time.Millisecond

// BareRecords gives each worker the version in its newest bare record, which only the
// proxy itself writes. The record may come before the worker or after it.
type BareRecords struct {
	queue   *commit.Queue
	changed func()
	added   pace.Flag

	mu sync.Mutex // guards the rest
	// byAuthority has each worker's records by key.
	byAuthority map[string]map[string]domain.Record
	// unmatched are those to look up, and known those that were found.
	unmatched, known map[string]bool
}

// NewBareRecords calls changed when it has found more workers.
func NewBareRecords(queue *commit.Queue, changed func()) *BareRecords {
	return &BareRecords{
		queue: queue, changed: changed, added: pace.NewFlag(),
		byAuthority: map[string]map[string]domain.Record{}, unmatched: map[string]bool{}, known: map[string]bool{},
	}
}

func (b *BareRecords) put(key string, record domain.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byAuthority[record.Authority] == nil {
		b.byAuthority[record.Authority] = map[string]domain.Record{}
	}
	b.byAuthority[record.Authority][key], b.unmatched[record.Authority] = record, true
	b.added.Raise()
}

func (b *BareRecords) remove(key, authority string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.byAuthority[authority], key); len(b.byAuthority[authority]) == 0 {
		delete(b.byAuthority, authority)
		delete(b.unmatched, authority)
		delete(b.known, authority)
	}
}

func (b *BareRecords) isKnown(authority string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known[authority]
}

// Run looks the workers up after each new record, and again after events until all are found.
func (b *BareRecords) Run(ctx context.Context, db ports.Reader, events *feed.Feed, log *slog.Logger) {
	outage := pace.Outage{Log: log, Task: "find the workers of bare records"}
	for ctx.Err() == nil {
		moved := events.Moved()
		err := b.match(ctx, db)
		if outage.Note(ctx, err); !pace.Sleep(ctx, matchEvery) || err != nil {
			continue
		}
		select {
		case <-moved:
		case <-b.added:
		case <-ctx.Done():
		}
	}
}

func (b *BareRecords) match(ctx context.Context, db ports.Reader) error {
	b.mu.Lock()
	unmatched := slices.Collect(maps.Keys(b.unmatched))
	b.mu.Unlock()
	for authorities := range slices.Chunk(unmatched, domain.MaxPageSize) {
		page, err := db.Workers(ctx, domain.WorkerQuery{Filter: domain.WorkerFilter{Authorities: authorities}, Limit: len(authorities)})
		if err != nil {
			return err
		}
		for _, w := range page.Workers {
			if version := b.found(w.Authority); version != "" && version != w.Version {
				b.queue.Version(w.Authority, version)
			}
			b.changed()
		}
	}
	return nil
}

// found returns the version in the worker's newest record.
func (b *BareRecords) found(authority string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	records := slices.Collect(maps.Values(b.byAuthority[authority]))
	if len(records) == 0 {
		return ""
	}
	delete(b.unmatched, authority)
	b.known[authority] = true
	return domain.Storable(slices.MaxFunc(records, func(a, b domain.Record) int { return a.RegisteredAt.Compare(b.RegisteredAt) }).Version, domain.MaxVersion)
}
