package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// readBatch is how many records, at two operations each, fit etcd's default
// limit for one transaction.
const readBatch = 64

// Registry is a [ports.Registry] in etcd.
type Registry struct {
	client   *client
	log      *slog.Logger
	timeline timeline
	// watching is the watch that has started last, while it runs.
	watching atomic.Pointer[watch]
}

var _ ports.Registry = (*Registry)(nil)

// NewRegistry returns the coordinator's side of group at url. A bad argument is
// a [*domain.FieldError]. log may be nil.
func NewRegistry(url, group string, log *slog.Logger) (*Registry, error) {
	client, err := newClient(url, group)
	if err != nil {
		return nil, err
	}
	return &Registry{client: client, log: cmp.Or(log, slog.Default())}, nil
}

// Close closes the connections.
func (r *Registry) Close() error { return r.client.owner.Close() }

// Source is [domain.SourceEtcd].
func (r *Registry) Source() domain.Source { return domain.SourceEtcd }

// Address implements [ports.Registry].
func (r *Registry) Address() string { return r.client.address }

// Key implements [ports.Registry].
func (r *Registry) Key(instanceID string) string { return r.client.layout.records + instanceID }

// List reads the group as it was at one revision, and holds one page at a time.
func (r *Registry) List(ctx context.Context, page func(ports.Reading) error) (ports.Order, error) {
	var order ports.Order
	start, records := r.timeline.now(), assembler{layout: r.client.layout}
	for scan := r.client.scan(r.client.layout.records); !scan.done; {
		if err := scan.next(ctx, "list records", records.add); err != nil {
			return order, err
		}
		order = r.timeline.read(start, scan.revision).order()
		if scan.done {
			records.finish()
		}
		if whole := records.take(); len(whole) > 0 {
			if err := page(ports.Reading{Order: order, Sightings: whole}); err != nil {
				return order, err
			}
		}
	}
	return order, nil
}

// Read implements [ports.Registry], at one revision.
func (r *Registry) Read(ctx context.Context, instanceIDs []string) (ports.Reading, error) {
	var revision int64
	start, layout := r.timeline.now(), r.client.layout
	records := assembler{layout: layout}
	for ids := range slices.Chunk(instanceIDs, readBatch) {
		var gets []clientv3.Op
		at := clientv3.WithRev(revision) // zero, for the newest, in the first batch
		for _, id := range ids {
			// A key at the id itself is malformed. List reports it, so Read must too.
			gets = append(gets, clientv3.OpGet(r.Key(id), at), clientv3.OpGet(layout.leaves(id), at, clientv3.WithPrefix()))
		}
		response, err := r.client.txn(ctx, "read records", nil, gets)
		if err != nil {
			return ports.Reading{}, err
		}
		revision = cmp.Or(revision, response.Header.Revision)
		for pair := range slices.Chunk(response.Responses, 2) {
			for _, kv := range append(pair[0].GetResponseRange().Kvs, pair[1].GetResponseRange().Kvs...) {
				records.add(entryOf(kv))
			}
			records.finish()
		}
	}
	if revision == 0 {
		return ports.Reading{Order: start.order()}, nil
	}
	return ports.Reading{Order: r.timeline.read(start, revision).order(), Sightings: records.take()}, nil
}

func entryOf(kv *mvccpb.KeyValue) entry { return entry{kv.Key, kv.Value, kv.Lease != 0} }

// Probe identifies the registry by its cluster id and a marker.
func (r *Registry) Probe(ctx context.Context) (domain.RegistryIdentity, error) {
	key, marker, start := r.client.layout.marker, rand.Text(), r.timeline.now()
	// The transaction has a put, so it fails whenever a heartbeat would: without a
	// quorum, or under an alarm. While the marker exists it adds no revision.
	get := clientv3.OpGet(key)
	response, err := r.client.txn(ctx, "probe", exists(key), []clientv3.Op{get}, clientv3.OpPut(key, marker), get)
	if err != nil {
		return domain.RegistryIdentity{}, err
	}
	if !response.Succeeded {
		r.log.Debug("set a new marker", "backend", r.Address())
	}
	stored := response.Responses[len(response.Responses)-1].GetResponseRange().Kvs[0].Value
	r.timeline.read(start, response.Header.Revision)
	return domain.RegistryIdentity{
		Name:     fmt.Sprintf("%x-%.32x", response.Header.ClusterId, stored),
		Revision: response.Header.Revision,
	}, nil
}
