// Package healthcheck probes a proxy over HTTP: from beside it ([HTTP]), or from the
// leader ([Prober]).
//
// A probe holds one connection open. When the proxy's process dies its kernel closes
// that connection, so a crash is known without waiting for any timeout. A probe uses
// no proxy server and follows no redirect.
package healthcheck

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// HTTP is a [ports.Probe]. One from [New] passes while a GET is answered with 2xx. A
// redirect fails it: a login page says nothing of health.
type HTTP struct {
	*endpoint
	// name is the request for errors, without credentials or query.
	name string

	mu   sync.Mutex // guards held, since callers may share one check
	held *connection
}

var _ ports.Probe = (*HTTP)(nil)

// TLS is how an https URL is verified. The zero value takes the system's authorities,
// and the URL's host.
type TLS struct {
	// CAFile has PEM certificates. It is read again for each connection.
	CAFile     string
	ServerName string
}

// New returns a [*domain.FieldError] for a bad URL. It connects to nothing.
func New(healthURL string) (*HTTP, error) { return NewWithTLS(healthURL, TLS{}) }

// NewWithTLS is [New] for a private authority, or a certificate of another name.
func NewWithTLS(healthURL string, verify TLS) (*HTTP, error) {
	u, err := url.Parse(healthURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, &domain.FieldError{Field: "health-url", Problem: "is not an HTTP URL", Fix: "write it as http://127.0.0.1:10201/status"}
	}
	if u.Scheme == "http" && verify != (TLS{}) {
		return nil, &domain.FieldError{Field: "health-url", Problem: "is not encrypted, but --health-ca or --health-server-name is set", Fix: "use https://"}
	}
	files, err := reload.New("health-ca", nil, func(read reload.Read) (*tls.Config, error) {
		authorities, err := read.Authorities(verify.CAFile)
		return &tls.Config{MinVersion: tls.VersionTLS12, ServerName: cmp.Or(verify.ServerName, u.Hostname()), RootCAs: authorities}, err
	})
	if err != nil {
		return nil, &domain.FieldError{Field: "health-ca", Problem: "cannot be read: " + err.Error(), Fix: "name a PEM file"}
	}
	return newHTTP(u, &net.Dialer{}, files.Get, func(status int) bool { return status/100 == 2 }), nil
}

func newHTTP(u *url.URL, dialer *net.Dialer, config func() *tls.Config, passes func(status int) bool) *HTTP {
	h := &HTTP{name: fmt.Sprintf("GET %s://%s%s", u.Scheme, u.Host, u.EscapedPath())}
	h.endpoint = &endpoint{address: addressOf(u), dialer: dialer, passes: passes}
	if u.Scheme == "https" {
		h.tls = config
	}
	request := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"rollcall-probe"}}}
	if password, _ := u.User.Password(); u.User != nil {
		request.SetBasicAuth(u.User.Username(), password)
	}
	var text bytes.Buffer
	h.invalid = request.Write(&text)
	h.request = bytes.Clone(text.Bytes())
	return h
}

func addressOf(u *url.URL) string {
	if u.Port() != "" {
		return u.Host
	}
	return net.JoinHostPort(u.Hostname(), u.Scheme)
}

// Check implements [ports.HealthCheck]. Its errors leave out the URL's
// credentials and query.
func (h *HTTP) Check(ctx context.Context) error {
	held, err := h.check(ctx, h.swap(nil))
	h.swap(held).close()
	if err != nil {
		return fmt.Errorf("%s: %w", h.name, err)
	}
	return nil
}

// Await implements [ports.Probe].
func (h *HTTP) Await(ctx context.Context, longest time.Duration) (closed bool) {
	held := h.swap(nil)
	if held == nil {
		select {
		case <-ctx.Done():
		case <-time.After(longest):
		}
		return false
	}
	_ = held.SetReadDeadline(time.Now().Add(longest)) // fails only where the read does
	stop := context.AfterFunc(ctx, held.close)
	_, err := held.Read(make([]byte, 1))
	if stop() && errors.Is(err, os.ErrDeadlineExceeded) {
		h.swap(held).close()
		return false
	}
	held.close()
	return ctx.Err() == nil
}

// Close implements [ports.Probe].
func (h *HTTP) Close() error {
	h.swap(nil).close()
	return nil
}

func (h *HTTP) swap(next *connection) (last *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, h.held = h.held, next
	return last
}
