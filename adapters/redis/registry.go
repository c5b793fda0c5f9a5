package redis

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// scanCount keeps each SCAN to a few milliseconds of a shared server's time.
	scanCount = 4000
	// readBatch is how many records one pipeline reads.
	readBatch = 1000
	// listBatch is the same for a listing, which has two pipelines in flight.
	listBatch = readBatch / 2
	// maxFields bounds the read of one hash. A larger hash is reported as oversized.
	maxFields = 1000
)

// Registry is a [ports.Registry] in Redis.
type Registry struct {
	client *client
	layout layout
	log    *slog.Logger

	order    atomic.Uint64
	noteINFO sync.Once
	// shards has the latest [shard] under the key of its marker.
	shards *sync.Map
}

var _ ports.Registry = (*Registry)(nil)

// NewRegistry returns the coordinator's side of group at url. A bad argument is
// a [*domain.FieldError]. log may be nil.
func NewRegistry(url, group string, log *slog.Logger) (*Registry, error) {
	client, layout, err := open(url, group)
	if err != nil {
		return nil, err
	}
	return &Registry{shards: new(sync.Map), client: client, layout: layout, log: cmp.Or(log, slog.Default())}, nil
}

// Close closes the connections.
func (r *Registry) Close() error { return r.client.Close() }

// Source is [domain.SourceRedis].
func (r *Registry) Source() domain.Source { return domain.SourceRedis }

// Address implements [ports.Registry].
func (r *Registry) Address() string { return r.client.address }

// Key implements [ports.Registry].
func (r *Registry) Key(instanceID string) string { return r.layout.key(instanceID) }

// List scans every master at once, and reads the next batch while page runs.
func (r *Registry) List(ctx context.Context, page func(ports.Reading) error) (ports.Order, error) {
	order := ports.Order(r.order.Add(1))
	masters, err := do(ctx, "find the masters", func() ([]*goredis.Client, error) { return r.client.masters(ctx) })
	if err != nil {
		return order, err
	}
	scanCtx, stop := context.WithCancel(ctx)
	defer stop()
	scans, scanCtx := errgroup.WithContext(scanCtx)
	pages := make(chan []ports.RawRecord)
	for _, master := range masters {
		scans.Go(func() error { return r.scan(scanCtx, master, pages) })
	}
	var scanErr error
	go func() {
		scanErr = scans.Wait()
		close(pages)
	}()
	for records := range pages {
		if err == nil {
			if err = page(ports.Reading{Order: order, Sightings: records}); err != nil {
				stop()
			}
		}
	}
	return order, cmp.Or(err, scanErr)
}

func (r *Registry) scan(ctx context.Context, master *goredis.Client, pages chan<- []ports.RawRecord) (err error) {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(2) // Redis answers one while we parse the other
	defer func() { err = cmp.Or(reads.Wait(), err) }()
	prefix, pattern := r.layout.key(""), r.layout.keyPattern()
	var ids []string
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		reply, err := do(ctx, "scan for records", func() (*goredis.ScanCmd, error) {
			reply := master.Scan(ctx, cursor, pattern, scanCount)
			return reply, reply.Err()
		})
		if err != nil {
			return err
		}
		var keys []string
		keys, cursor = reply.Val()
		for _, key := range keys {
			ids = append(ids, key[len(prefix):])
		}
		for len(ids) >= listBatch || cursor == 0 && len(ids) > 0 {
			batch := ids[:min(len(ids), listBatch)]
			ids = ids[len(batch):]
			reads.Go(func() error {
				records, err := r.read(ctx, batch)
				if len(records) > 0 {
					pages <- records // List receives until we return
				}
				return err
			})
		}
	}
	return nil
}

// Read implements [ports.Registry].
func (r *Registry) Read(ctx context.Context, instanceIDs []string) (ports.Reading, error) {
	reading := ports.Reading{Order: ports.Order(r.order.Add(1))}
	for ids := range slices.Chunk(instanceIDs, readBatch) {
		records, err := r.read(ctx, ids)
		if err != nil {
			return ports.Reading{}, err
		}
		reading.Sightings = append(reading.Sightings, records...)
	}
	return reading, nil
}

// read makes one round trip to each shard.
func (r *Registry) read(ctx context.Context, ids []string) ([]ports.RawRecord, error) {
	pipe := r.client.Pipeline()
	for _, id := range ids {
		key := r.layout.key(id)
		pipe.HScan(ctx, key, 0, "", maxFields)
		pipe.PTTL(ctx, key)
	}
	replies, err := do(ctx, "read records", func() ([]goredis.Cmder, error) { return execute(ctx, pipe) })
	if err != nil {
		return nil, err
	}
	records := make([]ports.RawRecord, 0, len(ids))
	for i, id := range ids {
		if raw, ok := r.rawRecord(id, replies[2*i].(*goredis.ScanCmd), replies[2*i+1].(*goredis.DurationCmd).Val()); ok {
			records = append(records, raw)
		}
	}
	return records, nil
}

// execute fails unless each command succeeded or met a key of the wrong type.
func execute(ctx context.Context, pipe goredis.Pipeliner) ([]goredis.Cmder, error) {
	replies, err := pipe.Exec(ctx)
	if !wrongType(err) {
		return replies, err
	}
	for _, reply := range replies {
		if err := reply.Err(); err != nil && !wrongType(err) {
			return nil, err
		}
	}
	return replies, nil
}

func wrongType(err error) bool { return err != nil && goredis.HasErrorPrefix(err, "WRONGTYPE") }

func (r *Registry) rawRecord(id string, reply *goredis.ScanCmd, ttl time.Duration) (raw ports.RawRecord, ok bool) {
	const keyGone, keyPersists = -2, -1 // PTTL's replies
	fields, cursor := reply.Val()
	hash := record.Hash(fields)
	ambiguous := strings.Contains(id, ".") && hash.Group() != r.layout.group
	switch {
	case ttl == keyGone:
		return raw, false
	case ambiguous && strings.HasPrefix(r.layout.key(id), layout{group: hash.Group()}.key("")):
		return raw, false // the key of a group named <ours>.<more>
	case reply.Err() != nil:
		raw = record.NotAHash(id)
	case cursor != 0:
		raw = hash.Oversized(id)
	case len(hash) == 0:
		return raw, false
	case ambiguous:
		raw = hash.Ambiguous(id, r.layout.group)
	default:
		raw = hash.RawRecord(id)
	}
	if ttl != keyPersists {
		raw.TTL = max(ttl, time.Millisecond)
	}
	return raw, true
}
