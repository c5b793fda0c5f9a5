package redis

import (
	"cmp"
	"context"
	"net"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// SetURL gives later connections the credentials and TLS files of url, which must have
// the same address. After an error, which is a [*domain.FieldError], the old ones stay.
func (r *Registry) SetURL(url string) error { return r.client.setURL(url) }

// SetURL is like [Registry.SetURL].
func (a *Announcer) SetURL(url string) error { return a.client.setURL(url) }

// SetURL is like [Registry.SetURL].
func (e *CircuitEvents) SetURL(url string) error { return e.client.setURL(url) }

// SetURL is like [Registry.SetURL].
func (l *Liveness) SetURL(url string) error { return asLivenessError(l.client.setURL(url)) }

func (c *client) setURL(url string) error {
	t, err := parseURL(url, c.defaultDB)
	if err != nil {
		return err
	}
	return c.login.Set(t.address, t.credentials)
}

// useLogin has each new connection take the latest credentials.
func useLogin(options *goredis.UniversalOptions, login *registryurl.Login) {
	options.CredentialsProvider = func() (user, password string) {
		now := login.Get()
		return now.User, now.Password
	}
	if files := login.Get().TLS; files != nil {
		options.TLSConfig = files.Get() // only so that a cluster's client picks the nodes' TLS ports
	}
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		dialing := &goredis.Options{DialTimeout: requestTimeout}
		if files := login.Get().TLS; files != nil {
			dialing.TLSConfig = files.Get()
		}
		return goredis.NewDialer(dialing)(ctx, network, addr)
	}
	if options.MasterName == "" {
		return
	}
	// go-redis has no provider for the sentinels' credentials. It calls this for the
	// master's connections too, and gives those a name in place of an address.
	options.OnConnect = func(ctx context.Context, conn *goredis.Conn) error {
		now := login.Get()
		if now.SentinelPassword == "" || strings.Contains(conn.String(), "<FailoverClient ") {
			return nil
		}
		return conn.AuthACL(ctx, cmp.Or(now.SentinelUser, "default"), now.SentinelPassword).Err()
	}
}
