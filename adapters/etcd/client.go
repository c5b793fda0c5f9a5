package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
)

const (
	// requestTimeout bounds one attempt. It outlasts an election.
	requestTimeout = 5 * time.Second
	// pingAfter is the least that gRPC allows. With requestTimeout, it bounds how
	// long a silent connection goes unnoticed.
	pingAfter = 10 * time.Second
	// windowSize lets a page of a listing arrive without waiting for flow control.
	windowSize = 4 << 20
)

// client uses clientv3's connection but makes its own requests. clientv3's would
// wait out an outage and resume a watch unseen, and we have to report both.
type client struct {
	target
	layout layout
	group  string

	owner   *clientv3.Client
	conn    *grpc.ClientConn
	session *session
}

func newClient(url, group string) (*client, error) {
	group, err := record.Group(group)
	if err != nil {
		return nil, err
	}
	target, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	owner, err := clientv3.New(clientv3.Config{
		Endpoints: target.endpoints, TLS: target.tls, Logger: zap.NewNop(), MaxUnaryRetries: 1,
		DialKeepAliveTime: pingAfter, DialKeepAliveTimeout: requestTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithStaticStreamWindowSize(windowSize), grpc.WithStaticConnWindowSize(2 * windowSize),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, Jitter: 0.5, MaxDelay: time.Second},
				MinConnectTimeout: requestTimeout,
			}),
		},
	})
	if err != nil {
		return nil, fmt.Errorf("make a client for %s: %w", target.address, err)
	}
	conn := owner.ActiveConnection()
	return &client{target, newLayout(target.namespace, group), group, owner, conn, newSession(conn, target.user, target.password)}, nil
}

// do makes a request that is safe to repeat. Each attempt goes to the next member.
func (c *client) do(ctx context.Context, action string, request func(context.Context) error) error {
	var err error
	for range len(c.endpoints) + 1 {
		if err = c.attempt(ctx, request); err == nil {
			return nil
		}
		if ctx.Err() != nil || !transient(err) {
			break
		}
	}
	return explain(ctx, action, err)
}

func (c *client) attempt(ctx context.Context, request func(context.Context) error) error {
	attemptCtx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), requestTimeout)
	defer cancel()
	token, err := c.session.token(attemptCtx)
	if err != nil {
		return err
	}
	err = request(withToken(attemptCtx, token))
	// Given a token from before its restore, etcd does not refuse: it waits.
	if staleToken(err) || status.Code(err) == codes.DeadlineExceeded {
		c.session.drop(token)
	}
	return err
}

func (c *client) txn(ctx context.Context, action string, txn *pb.TxnRequest) (response *pb.TxnResponse, err error) {
	err = c.do(ctx, action, func(ctx context.Context) error {
		response, err = pb.NewKVClient(c.conn).Txn(ctx, txn)
		return err
	})
	return response, err
}

func transient(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || staleToken(err)
}

func is(err, etcdErr error) bool { return errors.Is(rpctypes.Error(err), etcdErr) }

// explain adds the action to err, and plain words where etcd's own are obscure.
func explain(ctx context.Context, action string, err error) error {
	var cause string
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("%s: %w", action, ctx.Err())
	case ctx.Err() != nil, errors.Is(err, context.DeadlineExceeded), status.Code(err) == codes.DeadlineExceeded:
		return fmt.Errorf("%s: etcd did not answer in time: %w", action, context.DeadlineExceeded)
	case is(err, rpctypes.ErrAuthFailed):
		cause = "wrong user or password: "
	case is(err, rpctypes.ErrUserEmpty):
		cause = "etcd needs a user and a password, and the URL has none: "
	case is(err, rpctypes.ErrNoLeader):
		cause = "etcd has no quorum: "
	case is(err, rpctypes.ErrNoSpace):
		cause = "etcd is out of space, so compact it, defragment it and disarm its alarm: "
	}
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](rpctypes.Error(err)); ok {
		return fmt.Errorf("%s: %s%w", action, cause, etcdErr)
	}
	return fmt.Errorf("%s: %s", action, status.Convert(err).Message())
}
