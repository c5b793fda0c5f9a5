package etcd

import (
	"context"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// session keeps the token of etcd's password authentication. Given a password,
// clientv3 would log in from its constructor, which must not connect, and again
// for every stream, which would cost etcd a bcrypt hash for each heartbeat.
type session struct {
	auth        pb.AuthClient
	credentials *registryurl.Login
	// login admits one caller, since each login costs etcd a bcrypt hash.
	login   *semaphore.Weighted
	current atomic.Pointer[string]
}

func newSession(conn *grpc.ClientConn, credentials *registryurl.Login) *session {
	return &session{
		auth:        pb.NewAuthClient(conn),
		credentials: credentials,
		login:       semaphore.NewWeighted(1),
	}
}

// token logs in if need be. It is nil without credentials, and empty while
// etcd's authentication is off.
func (s *session) token(ctx context.Context) (*string, error) {
	if token := s.current.Load(); token != nil || s.credentials.Get().User == "" {
		return token, nil
	}
	if err := s.login.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.login.Release(1)
	if token := s.current.Load(); token != nil {
		return token, nil
	}
	now := s.credentials.Get()
	response, err := s.auth.Authenticate(ctx, &pb.AuthenticateRequest{Name: now.User, Password: now.Password})
	if err != nil && !is(err, rpctypes.ErrAuthNotEnabled) {
		return nil, err
	}
	token := response.GetToken()
	s.current.Store(&token)
	return &token, nil
}

// drop forgets token, unless another caller has replaced it already.
func (s *session) drop(token *string) { s.current.CompareAndSwap(token, nil) }

func withToken(ctx context.Context, token *string) context.Context {
	if token == nil || *token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
}

func staleToken(err error) bool {
	return is(err, rpctypes.ErrInvalidAuthToken) || is(err, rpctypes.ErrAuthOldRevision) || is(err, rpctypes.ErrUserEmpty)
}
