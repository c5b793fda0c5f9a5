package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// renewalsPerCheck bounds how long a keepalive stays away that somebody has deleted,
// which its lease does not show.
const renewalsPerCheck = 5

var (
	_ ports.KeepaliveWriter = (*Announcer)(nil)
	_ ports.KeepaliveReader = (*Registry)(nil)
)

// KeepAlive implements [ports.KeepaliveWriter]. A renewal is that of a lease, which
// makes no revision.
func (a *Announcer) KeepAlive(ctx context.Context, r domain.Record) (created bool, err error) {
	if err := record.CheckKeepalive(r); err != nil {
		return false, err
	}
	key := a.client.layout.keepalives + r.InstanceID
	held, renewed := a.leaseOf(key), false
	if held.ttl == r.Keepalive {
		if renewed, err = a.client.renew(ctx, held); err != nil {
			return false, asForbidden(err)
		}
	}
	intact := renewed
	if !renewed {
		if held, err = a.client.grant(ctx, r.Keepalive); err != nil {
			return false, asForbidden(err)
		}
		a.keep(key, held) // so that an etcd which is too slow for the write is not asked for another
	} else if held.renewals%renewalsPerCheck == 0 {
		found, err := a.client.keepaliveLeases(ctx, []string{r.InstanceID})
		if err != nil {
			return false, err
		}
		intact = found[r.InstanceID] == held.id
	}
	if !intact {
		if _, err := a.client.txn(ctx, "write the keepalive", nil, []clientv3.Op{clientv3.OpPut(key, "", clientv3.WithLease(held.id))}); err != nil {
			return false, asForbidden(err)
		}
	}
	held.renewals++
	a.keep(key, held)
	return !intact, nil
}

// Keepalives implements [ports.KeepaliveReader]. The watch tells of a lapse.
func (r *Registry) Keepalives(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error) {
	leases, err := r.client.keepaliveLeases(ctx, instanceIDs)
	found := make(map[string]time.Duration, len(leases))
	for id := range leases {
		found[id] = 0
	}
	return found, err
}

// KeepalivesLeft implements [ports.KeepaliveReader].
func (r *Registry) KeepalivesLeft(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error) {
	leases, err := r.client.keepaliveLeases(ctx, instanceIDs)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex // guards found
	found := make(map[string]time.Duration, len(leases))
	var asking errgroup.Group
	for id, held := range leases {
		asking.Go(func() error {
			return r.client.do(ctx, "read a lease", func(ctx context.Context) error {
				response, err := pb.NewLeaseClient(r.client.conn).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: int64(held)})
				mu.Lock()
				defer mu.Unlock()
				if err == nil && response.TTL >= 0 {
					found[id] = time.Duration(response.TTL) * time.Second
				}
				return err
			})
		})
	}
	return found, asking.Wait()
}

// keepaliveLeases leaves out a key without a lease, which would keep a dead worker ALIVE.
func (c *client) keepaliveLeases(ctx context.Context, instanceIDs []string) (map[string]clientv3.LeaseID, error) {
	leases := make(map[string]clientv3.LeaseID, len(instanceIDs))
	for ids := range slices.Chunk(instanceIDs, 2*readBatch) {
		gets := make([]clientv3.Op, len(ids))
		for i, id := range ids {
			gets[i] = clientv3.OpGet(c.layout.keepalives + id)
		}
		response, err := c.txn(ctx, "read keepalives", nil, gets)
		if err != nil {
			return nil, asForbidden(err)
		}
		for i, id := range ids {
			if kvs := response.Responses[i].GetResponseRange().Kvs; len(kvs) > 0 && kvs[0].Lease != 0 {
				leases[id] = clientv3.LeaseID(kvs[0].Lease)
			}
		}
	}
	return leases, nil
}

func asForbidden(err error) error {
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return fmt.Errorf("%w: %w", domain.ErrForbidden, err)
	}
	return err
}
