package etcd

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

type lease struct {
	id  clientv3.LeaseID
	ttl time.Duration // as asked for
	// renewals counts those of a keepalive's lease.
	renewals int
}

func (c *client) grant(ctx context.Context, ttl time.Duration) (granted lease, err error) {
	request := &pb.LeaseGrantRequest{TTL: int64((ttl-1)/time.Second + 1)}
	err = c.do(ctx, "take a lease", func(ctx context.Context) error {
		response, err := pb.NewLeaseClient(c.conn).LeaseGrant(ctx, request)
		granted = lease{id: clientv3.LeaseID(response.GetID()), ttl: ttl}
		return err
	})
	return granted, err
}

// renew reports whether the lease still existed. clientv3's KeepAliveOnce would
// retry until ctx ends while etcd is down, and not return the cause.
func (c *client) renew(ctx context.Context, held lease) (renewed bool, err error) {
	err = c.do(ctx, "renew the lease", func(ctx context.Context) error {
		stream, err := pb.NewLeaseClient(c.conn).LeaseKeepAlive(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(held.id)}) // Recv has the cause of a failure
		response, err := stream.Recv()
		renewed = response.GetTTL() > 0
		return err
	})
	return renewed, err
}
