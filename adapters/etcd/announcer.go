package etcd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// goodbyeTTL outlasts a coordinator's restart. It is used when the record's
// lease has expired, so that the goodbye cannot reuse it.
const goodbyeTTL = time.Minute

// Announcer is a [ports.Announcer] in etcd. Each record has a lease of its own,
// whose TTL is rounded up to whole seconds, and by etcd to its minimum.
type Announcer struct {
	client *client
	log    *slog.Logger

	mu sync.Mutex // guards leases
	// leases is keyed by the prefix or the key that each one holds.
	leases map[string]lease
}

var _ ports.Announcer = (*Announcer)(nil)

// NewAnnouncer returns a worker's side of group at url. A bad argument is a
// [*domain.FieldError]. log may be nil.
func NewAnnouncer(url, group string, log *slog.Logger) (*Announcer, error) {
	client, err := newClient(url, group)
	if err != nil {
		return nil, err
	}
	return &Announcer{client: client, log: cmp.Or(log, slog.Default()), leases: map[string]lease{}}, nil
}

// Close closes the connections. It withdraws nothing.
func (a *Announcer) Close() error { return a.client.owner.Close() }

// Address implements [ports.Announcer].
func (a *Announcer) Address() string { return a.client.address }

// Announce renews the lease and writes only the heartbeat, unless the stored
// record has gone or differs.
func (a *Announcer) Announce(ctx context.Context, r domain.Record, ttl time.Duration) error {
	leaves, err := record.EncodeTree(r, a.client.group, time.Now())
	if err = cmp.Or(err, record.CheckTTL(ttl)); err != nil {
		return err
	}
	prefix := a.client.layout.leaves(r.InstanceID)
	held, renewed := a.leaseOf(prefix), false
	if held.ttl == ttl {
		if renewed, err = a.client.renew(ctx, held); err != nil {
			return err
		}
	}
	if renewed {
		if intact, err := a.beat(ctx, prefix, leaves, held); intact || err != nil {
			return err
		}
	} else {
		if held, err = a.client.grant(ctx, ttl); err != nil {
			return err
		}
		a.keep(prefix, held)
		if created, err := a.create(ctx, prefix, leaves, held); created || err != nil {
			return err
		}
	}
	return a.write(ctx, prefix, leaves, held)
}

// beat updates last_heartbeat, without which Backend.AI's sweeper would delete
// the record, and reports whether etcd then holds exactly these leaves.
func (a *Announcer) beat(ctx context.Context, prefix string, leaves []record.Field, held lease) (bool, error) {
	heartbeat := leaves[slices.IndexFunc(leaves, func(leaf record.Field) bool { return leaf.Name == record.HeartbeatLeaf })]
	response, err := a.client.txn(ctx, "write the heartbeat", exists(prefix+heartbeat.Name), []clientv3.Op{
		clientv3.OpPut(prefix+heartbeat.Name, heartbeat.Value, clientv3.WithLease(held.id)), clientv3.OpGet(prefix, clientv3.WithPrefix()),
	})
	if err != nil || !response.Succeeded {
		return false, err
	}
	return slices.EqualFunc(response.Responses[1].GetResponseRange().Kvs, leaves, func(kv *mvccpb.KeyValue, leaf record.Field) bool {
		return kv.Lease == int64(held.id) && string(kv.Key[len(prefix):]) == leaf.Name && string(kv.Value) == leaf.Value
	}), nil
}

// create writes the record if nothing is under its prefix, which costs etcd less than write.
func (a *Announcer) create(ctx context.Context, prefix string, leaves []record.Field, held lease) (bool, error) {
	empty := []clientv3.Cmp{clientv3.Compare(clientv3.Version(prefix), "=", 0).WithPrefix()}
	response, err := a.client.txn(ctx, "write the record", empty, puts(prefix, leaves, held))
	return err == nil && response.Succeeded, err
}

func puts(prefix string, leaves []record.Field, held lease) (ops []clientv3.Op) {
	for _, leaf := range leaves {
		ops = append(ops, clientv3.OpPut(prefix+leaf.Name, leaf.Value, clientv3.WithLease(held.id)))
	}
	return ops
}

// write replaces the record. One transaction cannot delete a key and put it, so
// it deletes what lies between the leaves.
func (a *Announcer) write(ctx context.Context, prefix string, leaves []record.Field, held lease) error {
	var deletes []clientv3.Op
	gap := prefix
	for _, leaf := range leaves {
		key := prefix + leaf.Name
		deletes = append(deletes, clientv3.OpDelete(gap, clientv3.WithRange(key)))
		gap = key + "\x00"
	}
	deletes = append(deletes, clientv3.OpDelete(gap, clientv3.WithRange(endOf(prefix))))
	// etcd's limit of 128 operations applies to each nested transaction alone.
	_, err := a.client.txn(ctx, "write the record", nil, []clientv3.Op{clientv3.OpTxn(nil, puts(prefix, leaves, held), nil), clientv3.OpTxn(nil, deletes, nil)})
	return err
}

// Withdraw swaps the record for a goodbye, in one transaction. The goodbye takes
// over the lease, and so lasts as long as the record would have.
func (a *Announcer) Withdraw(ctx context.Context, r domain.Record) error {
	return a.WithdrawFor(ctx, r, "")
}

// WithdrawFor implements [ports.FailureWithdrawer].
func (a *Announcer) WithdrawFor(ctx context.Context, r domain.Record, reason domain.Reason) error {
	if err := record.CheckGoodbye(domain.Goodbye{Authority: r.Authority, InstanceID: r.InstanceID}); err != nil {
		return err
	}
	prefix := a.client.layout.leaves(r.InstanceID)
	defer a.keep(prefix, lease{})
	defer a.keep(a.client.layout.keepalives+r.InstanceID, lease{})
	if held := a.leaseOf(prefix); held.id != 0 {
		if err := a.sayGoodbye(ctx, r, reason, held); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	held, err := a.client.grant(ctx, goodbyeTTL)
	if err != nil {
		return err
	}
	return a.sayGoodbye(ctx, r, reason, held)
}

func (a *Announcer) sayGoodbye(ctx context.Context, r domain.Record, reason domain.Reason, held lease) error {
	layout := a.client.layout
	giveReason := clientv3.OpDelete(layout.goodbyes + r.InstanceID + reasonLeaf)
	if reason != "" {
		giveReason = clientv3.OpPut(layout.goodbyes+r.InstanceID+reasonLeaf, string(reason), clientv3.WithLease(held.id))
	}
	_, err := a.client.txn(ctx, "say goodbye", nil, []clientv3.Op{
		clientv3.OpPut(layout.goodbyes+r.InstanceID, r.Authority, clientv3.WithLease(held.id)),
		giveReason,
		clientv3.OpDelete(layout.leaves(r.InstanceID), clientv3.WithPrefix()),
	})
	return err
}

func (a *Announcer) leaseOf(key string) lease {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.leases[key]
}

// keep remembers the key's lease, or forgets it if held is zero.
func (a *Announcer) keep(key string, held lease) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.leases[key] = held; held.id == 0 {
		delete(a.leases, key)
	}
}

// Monitor follows whether any member is connected. Its first connection counts
// as a change too.
func (a *Announcer) Monitor(ctx context.Context, changed func()) {
	conn := a.client.conn
	for connected := false; ; {
		conn.Connect()
		state := conn.GetState()
		if ready := state == connectivity.Ready; ready != connected {
			connected = ready
			a.log.Debug("connection to etcd changed", "backend", a.Address(), "connected", connected)
			changed()
		}
		if !conn.WaitForStateChange(ctx, state) {
			return
		}
		if connected && conn.GetState() == connectivity.Ready {
			changed() // it broke and came back before we looked
		}
	}
}
