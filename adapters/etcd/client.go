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
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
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

// client makes requests that fail at once while no member is connected. Those of
// a [clientv3.Client] wait for a connection, so owner only keeps conn.
type client struct {
	target
	layout layout
	group  string

	owner   *clientv3.Client
	conn    *grpc.ClientConn
	kv      clientv3.KV
	session *session
}

func newClient(url, group string) (*client, error) {
	group, err := record.Group(group)
	if err != nil {
		return nil, err
	}
	target, first, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	login := registryurl.NewLogin(target.address, first)
	config := clientv3.Config{
		Endpoints: target.endpoints, Logger: zap.NewNop(), MaxUnaryRetries: 1,
		DialKeepAliveTime: pingAfter, DialKeepAliveTimeout: requestTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithStaticStreamWindowSize(windowSize), grpc.WithStaticConnWindowSize(2 * windowSize),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, Jitter: 0.5, MaxDelay: time.Second},
				MinConnectTimeout: requestTimeout,
			}),
		},
	}
	if first.TLS != nil { // clientv3 applies these options after its own
		config.DialOptions = append(config.DialOptions, grpc.WithTransportCredentials(latestTLS{credentials.NewTLS(nil), login}))
	}
	owner, err := clientv3.New(config)
	if err != nil {
		return nil, fmt.Errorf("make a client for %s: %w", target.address, err)
	}
	conn := owner.ActiveConnection()
	kv := clientv3.NewKVFromKVClient(pb.NewKVClient(conn), nil)
	return &client{target, newLayout(target.namespace, group), group, owner, conn, kv, newSession(conn, login)}, nil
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
	// After a restore, a request with an older token hangs instead of being refused,
	// so a timeout drops the token too.
	if staleToken(err) || codeOf(err) == codes.DeadlineExceeded {
		c.session.drop(token)
	}
	return err
}

// txn runs then if every condition holds, and otherwise if not.
func (c *client) txn(ctx context.Context, action string, conditions []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (response *clientv3.TxnResponse, err error) {
	err = c.do(ctx, action, func(ctx context.Context) error {
		response, err = c.kv.Txn(ctx).If(conditions...).Then(then...).Else(otherwise...).Commit()
		return err
	})
	return response, err
}

func transient(err error) bool {
	code := codeOf(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || staleToken(err)
}

// codeOf also finds the gRPC code of an error that clientv3 has converted.
func codeOf(err error) codes.Code {
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return etcdErr.Code()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return codes.DeadlineExceeded
	}
	return status.Code(err)
}

func is(err, etcdErr error) bool { return errors.Is(rpctypes.Error(err), etcdErr) }

// explain adds the action to err, and plain words where etcd's own are obscure.
func explain(ctx context.Context, action string, err error) error {
	var cause string
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("%s: %w", action, ctx.Err())
	case ctx.Err() != nil, codeOf(err) == codes.DeadlineExceeded:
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
