package ports

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Registry is the coordinator's side of one service group in one
// registry. It works whether or not the registry was up when it was made, and
// recovers by itself.
type Registry interface {
	Source() domain.Source
	// Address names the registry, without credentials. It is stable across restarts.
	Address() string
	// Key is where the registry keeps an instance's record, for people to look up.
	Key(instanceID string) string

	// List passes every record of the group, and of no other, to page. Calls of
	// page do not overlap, all carry the returned order, and may repeat a record.
	// An error means that the listing is partial. An empty group is no error, and
	// neither is an entry that cannot be parsed. List ends with page's first
	// error. Each request in it has a deadline of its own.
	List(ctx context.Context, page func(Reading) error) (Order, error)

	// Read returns the records of the given instances. One that is left out is not
	// in the registry.
	Read(ctx context.Context, instanceIDs []string) (Reading, error)

	// Probe proves that the registry answers and would take a heartbeat, in every
	// shard. The identity's Name changes whenever records may have been lost
	// through no fault of their workers: in a restart without data, a flush or a
	// failover; an eviction changes its Evictions instead. It is the same for all
	// coordinators. Probe is called twice a second, and after every read that finds a
	// record missing.
	Probe(ctx context.Context) (domain.RegistryIdentity, error)

	// Watch passes hints to hint, one call at a time, until ctx ends or it can no
	// longer do so, and then says why. Its first hint has Mode set, and comes once
	// later changes will be noticed. Hints may be lost: they only save time.
	Watch(ctx context.Context, hint func(Hint)) error
}

// Order ranks the readings of one Registry value: one with a higher order shows
// every change that preceded the start of a lower one. It does not fall when
// the registry is restored or replaced.
type Order uint64

// Reading is a look at some records.
type Reading struct {
	Order Order
	// Sightings are the records that were found.
	Sightings []RawRecord
}

// RawRecord is one record as it was found. Decoding is left until it is needed,
// since most readings show nothing new.
type RawRecord struct {
	// InstanceID comes from the record's key, and can be any text.
	InstanceID string
	// Digest changes with the record's content, but not with its heartbeat. It is
	// comparable within one process only.
	Digest uint64
	// HeartbeatAt is on the worker's clock; zero if the record has none.
	HeartbeatAt time.Time
	// TTL, if positive, is how long the registry will keep the record.
	TTL time.Duration
	// Leased means that the registry removes the record when its lease lapses.
	Leased bool
	// Keepalive is the record's claim, as in [domain.Record].
	Keepalive time.Duration
	// Content stays usable after the call that delivered it has returned.
	Content Content
}

// Content is a record that has not been decoded yet.
type Content interface {
	// Decode returns a valid, normalized record with the raw record's InstanceID,
	// or a [*domain.BareRecordError], or a [*domain.FieldError]. With an error, the
	// record has its Authority where that could be read.
	Decode() (domain.Record, error)
}

// Hint is word of a change between listings.
type Hint struct {
	// Mode, when set, names the mechanism now in use, such as "watch". Changes
	// before it may have been missed, so the receiver lists again.
	Mode string
	// Written holds whole records, where the registry delivers them in order.
	Written Reading
	// Beats are records of which only the heartbeat changed.
	Beats []Beat
	// Touched are instances whose records may have changed or gone: read them.
	Touched []string
	// Goodbyes are valid: their text can be stored.
	Goodbyes []domain.Goodbye
}

// Beat is a record's new heartbeat, on the worker's clock.
type Beat struct {
	InstanceID  string
	HeartbeatAt time.Time
}

// ReliableWatcher is an optional part of a [Registry] whose Watch loses no hint for as
// long as it runs. Most polls of such a registry are a CatchUp instead of a List.
type ReliableWatcher interface {
	// CatchUp returns nil once the running Watch has come as far as the registry was at
	// the call, though its latest hints may still be on their way. It fails if no Watch
	// runs, and waits until ctx ends for one that is stuck.
	CatchUp(ctx context.Context) error
}
