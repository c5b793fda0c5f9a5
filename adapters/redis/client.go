package redis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// requestTimeout is far above any healthy reply, a fork's pause included, and
// far below a heartbeat's interval.
const requestTimeout = 5 * time.Second

// client is a pool of connections to one deployment, of any topology.
type client struct {
	goredis.UniversalClient
	address       string
	db, defaultDB int
	login         *registryurl.Login
}

func newClient(url string, defaultDB int) (*client, error) {
	t, err := parseURL(url, defaultDB)
	if err != nil {
		return nil, err
	}
	options, login := t.options, registryurl.NewLogin(t.address, t.credentials)
	useLogin(options, login)
	options.Protocol = 2 // nothing here needs pushes, which cost a check for each reply
	options.DisableIdentity = true
	options.MaintNotificationsConfig = withoutMaintenance()
	options.ContextTimeoutEnabled = true
	options.DialTimeout, options.ReadTimeout = requestTimeout, requestTimeout
	// Callers retry, and want the cause soon. One retry gets past a stale connection.
	options.MaxRetries, options.DialerRetries = 1, 1
	options.PoolSize, options.PipelinePoolSize = 8, -1 // one pool, so that a probe uses the same connections as reads
	return &client{goredis.NewUniversalClient(options), t.address, options.DB, defaultDB, login}, nil
}

// withoutMaintenance turns off a handshake that only Redis Enterprise knows.
func withoutMaintenance() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

// await runs request, but returns as soon as ctx ends. go-redis would wait for
// the reply, so request may go on until its timeout, or until Close.
func await[T any](ctx context.Context, request func() (T, error)) (T, error) {
	var result, zero T
	if ctx.Err() != nil {
		return zero, ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = request()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// do is [await] with its error explained.
func do[T any](ctx context.Context, action string, request func() (T, error)) (T, error) {
	result, err := await(ctx, request)
	return result, explain(action, err)
}

// masters returns a client for the master of each shard, ordered by address.
func (c *client) masters(ctx context.Context) ([]*goredis.Client, error) {
	cluster, ok := c.UniversalClient.(*goredis.ClusterClient)
	if !ok {
		return []*goredis.Client{c.UniversalClient.(*goredis.Client)}, nil
	}
	var mu sync.Mutex // guards masters
	var masters []*goredis.Client
	err := cluster.ForEachMaster(ctx, func(_ context.Context, master *goredis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		masters = append(masters, master)
		return nil
	})
	if err == nil && len(masters) == 0 {
		err = errors.New("the cluster has no master with slots")
	}
	slices.SortFunc(masters, func(a, b *goredis.Client) int { return strings.Compare(a.Options().Addr, b.Options().Addr) })
	return masters, err
}

// owns reports whether key belongs to the master's shard.
func (c *client) owns(ctx context.Context, master *goredis.Client, key string) bool {
	cluster, ok := c.UniversalClient.(*goredis.ClusterClient)
	if !ok {
		return true
	}
	owner, err := cluster.MasterForKey(ctx, key)
	return err == nil && owner.Options().Addr == master.Options().Addr
}

// explain adds the action to err, and plain words where Redis's own are obscure.
func explain(action string, err error) error {
	if err == nil {
		return nil
	}
	var cause string
	switch {
	case goredis.HasErrorPrefix(err, "WRONGPASS"):
		cause = "wrong user or password: "
	case goredis.HasErrorPrefix(err, "NOAUTH"), goredis.HasErrorPrefix(err, "Protocol error: unauthenticated"):
		cause = "Redis needs a password, and the URL has none: "
	case goredis.HasErrorPrefix(err, "OOM"):
		cause = "Redis is out of memory: "
	case goredis.HasErrorPrefix(err, "max number of clients"):
		cause = "Redis takes no more connections; raise its maxclients, allowing two for each worker: "
	case goredis.HasErrorPrefix(err, "MOVED"):
		cause = "the key is on another node, so the URL needs redis+cluster://: "
	case errors.Is(err, goredis.Nil):
		cause = "the sentinels know no master of that name: "
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		cause = "the server closed the connection: "
	case timedOut(err):
		cause = "Redis did not answer in time: "
	}
	return fmt.Errorf("%s: %s%w", action, cause, err)
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}
