package etcd

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// SetURL gives later logins and connections the credentials and TLS files of url, which must
// have the same address. After an error, which is a [*domain.FieldError], the old ones stay.
func (r *Registry) SetURL(url string) error { return r.client.setURL(url) }

// SetURL is like [Registry.SetURL].
func (a *Announcer) SetURL(url string) error { return a.client.setURL(url) }

func (c *client) setURL(url string) error {
	next, credentials, err := parseURL(url)
	if err != nil {
		return err
	}
	old := c.session.credentials.Get()
	if err := c.session.credentials.Set(next.address, credentials); err != nil {
		return err
	}
	if credentials.User != old.User { // the token has the former user's rights
		c.session.current.Store(nil)
	}
	return nil
}

// latestTLS shakes hands with the files as they are now, which one tls.Config cannot do.
type latestTLS struct {
	credentials.TransportCredentials
	login *registryurl.Login
}

func (l latestTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(l.login.Get().TLS.Get()).ClientHandshake(ctx, authority, conn)
}

func (l latestTLS) Clone() credentials.TransportCredentials { return l }
