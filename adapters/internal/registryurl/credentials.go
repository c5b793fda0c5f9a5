package registryurl

import (
	"crypto/tls"
	"sync/atomic"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

// Credentials are the part of a URL that may change while a client runs.
type Credentials struct {
	User, Password                 string
	SentinelUser, SentinelPassword string
	// TLS is nil for a connection that is not encrypted.
	TLS *reload.Value[*tls.Config]
}

// Login holds the credentials for one address. It is safe for concurrent use.
type Login struct {
	address string
	current atomic.Pointer[Credentials]
}

// NewLogin takes the canonical form of a URL, and its credentials.
func NewLogin(address string, first Credentials) *Login {
	l := &Login{address: address}
	l.current.Store(&first)
	return l
}

// Get returns the credentials for a new connection.
func (l *Login) Get() Credentials { return *l.current.Load() }

// Set refuses another address, which would be another backend.
func (l *Login) Set(address string, next Credentials) error {
	if address != l.address {
		return Error("only the credentials and TLS files of "+l.address+" can change while we run", "restart for another address")
	}
	l.current.Store(&next)
	return nil
}
