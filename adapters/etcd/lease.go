package etcd

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

type lease struct {
	id  int64
	ttl time.Duration // as asked for
}

func (c *client) grant(ctx context.Context, ttl time.Duration) (granted lease, err error) {
	request := &pb.LeaseGrantRequest{TTL: int64((ttl-1)/time.Second + 1)}
	err = c.do(ctx, "take a lease", func(ctx context.Context) error {
		response, err := pb.NewLeaseClient(c.conn).LeaseGrant(ctx, request)
		granted = lease{response.GetID(), ttl}
		return err
	})
	return granted, err
}

// renew reports whether the lease was still there to be renewed.
func (c *client) renew(ctx context.Context, held lease) (renewed bool, err error) {
	err = c.do(ctx, "renew the lease", func(ctx context.Context) error {
		stream, err := pb.NewLeaseClient(c.conn).LeaseKeepAlive(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: held.id}) // Recv has the cause of a failure
		response, err := stream.Recv()
		renewed = response.GetTTL() > 0
		return err
	})
	return renewed, err
}
