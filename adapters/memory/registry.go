package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// listPage is small, so that tests meet listings of several pages.
const listPage = 4

var digestSeed = maphash.MakeSeed()

// Registry is both sides of a registry: a [ports.Registry] and a [ports.Announcer].
type Registry struct {
	source  domain.Source
	address string
	hints   listeners[ports.Hint]
	outages listeners[struct{}]

	mu      sync.Mutex // guards the rest
	entries map[string]stored
	// keepalives has the time at which each one lapses.
	keepalives map[string]time.Time
	life       string
	evictions  int64
	order      ports.Order
	failure    error
}

// Entry is a record as something other than our announcer might write it.
type Entry struct {
	Record domain.Record
	// Err is what decoding it returns, if it is malformed or bare.
	Err         error
	HeartbeatAt time.Time
	// TTL is zero for a record that stays until it is deleted.
	TTL time.Duration
}

type stored struct {
	Entry
	digest    uint64
	expiresAt time.Time
}

func (s stored) Decode() (domain.Record, error) {
	s.Record.Spec = s.Record.Spec.Normalized()
	return s.Record, cmp.Or(s.Err, s.Record.Validate())
}

// NewRegistry returns an empty registry that reports the given source.
func NewRegistry(source domain.Source) *Registry {
	return &Registry{
		source: source, address: "memory://" + strings.ToLower(string(source)),
		entries: map[string]stored{}, keepalives: map[string]time.Time{}, life: rand.Text(),
	}
}

// Source implements [ports.Registry].
func (r *Registry) Source() domain.Source { return r.source }

// Address implements [ports.Registry] and [ports.Announcer].
func (r *Registry) Address() string { return r.address }

// Key implements [ports.Registry].
func (r *Registry) Key(instanceID string) string { return "records/" + instanceID }

// Put writes an entry and sends no hint.
func (r *Registry) Put(entry Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.putLocked(entry)
}

func (r *Registry) putLocked(entry Entry) (changed bool) {
	s := stored{Entry: entry, digest: maphash.String(digestSeed, fmt.Sprint(entry.Record, entry.Err))}
	if entry.TTL > 0 {
		s.expiresAt = time.Now().Add(entry.TTL)
	}
	old, found := r.rawLocked(entry.Record.InstanceID)
	r.entries[entry.Record.InstanceID] = s
	return !found || old.Digest != s.digest
}

// Delete removes a record and sends no hint.
func (r *Registry) Delete(instanceID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries, instanceID)
}

// Flush loses every record, as a restart without data does.
func (r *Registry) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries, r.keepalives, r.life = map[string]stored{}, map[string]time.Time{}, rand.Text()
}

// Evict counts an eviction, and drops the records and keepalives of the instances with no hint.
func (r *Registry) Evict(instanceIDs ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evictions++
	for _, id := range instanceIDs {
		delete(r.entries, id)
		delete(r.keepalives, id)
	}
}

// Fail makes every call return err, until it is called with nil.
func (r *Registry) Fail(err error) {
	r.mu.Lock()
	r.failure = err
	r.mu.Unlock()
	r.hints.send(ports.Hint{})
	r.outages.send(struct{}{})
}

// locked runs step unless the registry is failing or ctx has ended.
func (r *Registry) locked(ctx context.Context, step func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmp.Or(ctx.Err(), r.failure); err != nil {
		return err
	}
	step()
	return nil
}

func (r *Registry) rawLocked(id string) (ports.RawRecord, bool) {
	s, found := r.entries[id]
	raw := ports.RawRecord{InstanceID: id, Digest: s.digest, HeartbeatAt: s.HeartbeatAt, Keepalive: s.Record.Keepalive, Content: s}
	if !s.expiresAt.IsZero() {
		if raw.TTL = time.Until(s.expiresAt); raw.TTL <= 0 {
			delete(r.entries, id)
			return ports.RawRecord{}, false
		}
	}
	return raw, found
}

func (r *Registry) readLocked(ids []string) ports.Reading {
	r.order++
	reading := ports.Reading{Order: r.order}
	for _, id := range ids {
		if raw, found := r.rawLocked(id); found {
			reading.Sightings = append(reading.Sightings, raw)
		}
	}
	return reading
}

// List implements [ports.Registry].
func (r *Registry) List(ctx context.Context, page func(ports.Reading) error) (ports.Order, error) {
	var all ports.Reading
	if err := r.locked(ctx, func() { all = r.readLocked(slices.Sorted(maps.Keys(r.entries))) }); err != nil {
		return 0, err
	}
	for records := range slices.Chunk(all.Sightings, listPage) {
		if err := page(ports.Reading{Order: all.Order, Sightings: records}); err != nil {
			return 0, err
		}
	}
	return all.Order, nil
}

// Read implements [ports.Registry].
func (r *Registry) Read(ctx context.Context, instanceIDs []string) (reading ports.Reading, err error) {
	err = r.locked(ctx, func() { reading = r.readLocked(instanceIDs) })
	return reading, err
}

// Probe implements [ports.Registry].
func (r *Registry) Probe(ctx context.Context) (identity domain.RegistryIdentity, err error) {
	err = r.locked(ctx, func() { identity.Name, identity.Evictions = r.life, r.evictions })
	return identity, err
}

// Watch implements [ports.Registry].
func (r *Registry) Watch(ctx context.Context, hint func(ports.Hint)) error {
	pass := func(h ports.Hint) error {
		err := r.locked(ctx, func() {})
		if err == nil {
			hint(h)
		}
		return err
	}
	return r.hints.listen(ctx, func() error { return pass(ports.Hint{Mode: "memory"}) }, pass)
}

// Announce implements [ports.Announcer].
func (r *Registry) Announce(ctx context.Context, record domain.Record, ttl time.Duration) error {
	if size := len(fmt.Sprint(record)); size > domain.MaxRecordBytes {
		return &domain.FieldError{Field: "record", Problem: fmt.Sprintf("has %d bytes", size), Fix: "keep it under 64 KiB"}
	}
	return r.locked(ctx, func() {
		if r.putLocked(Entry{Record: record, HeartbeatAt: time.Now(), TTL: ttl}) {
			r.hints.send(ports.Hint{Touched: []string{record.InstanceID}})
		}
	})
}

// Withdraw implements [ports.Announcer].
func (r *Registry) Withdraw(ctx context.Context, record domain.Record) error {
	return r.WithdrawFor(ctx, record, "")
}

// WithdrawFor implements [ports.FailureWithdrawer].
func (r *Registry) WithdrawFor(ctx context.Context, record domain.Record, reason domain.Reason) error {
	return r.locked(ctx, func() {
		delete(r.entries, record.InstanceID)
		r.hints.send(ports.Hint{Goodbyes: []domain.Goodbye{{Authority: record.Authority, InstanceID: record.InstanceID, Reason: reason}}})
	})
}

// Monitor implements [ports.Announcer].
func (r *Registry) Monitor(ctx context.Context, changed func()) {
	_ = r.outages.listen(ctx, func() error { return nil }, func(struct{}) error { changed(); return nil }) // ends only with ctx
}
