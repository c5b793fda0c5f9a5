package healthcheck

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// statusPath is the one route that every stock worker answers without asking anything else.
const statusPath = "/status"

// Prober is a [ports.Prober]. It verifies no certificate: it sends no secret, and an
// answer keeps no worker ALIVE.
type Prober struct {
	dialer *net.Dialer
}

var _ ports.Prober = (*Prober)(nil)

var errOutside = errors.New("the address is outside the --probe networks")

// NewProber returns a prober that connects only inside the networks. Whoever can write
// a record chooses an address, so each is checked after its name has been resolved.
func NewProber(networks []netip.Prefix) *Prober {
	networks = slices.Clone(networks)
	return &Prober{dialer: &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		ip := resolved.Addr().Unmap().WithZone("")
		// The unspecified address, a stock worker's default, would reach this host.
		if err != nil || ip.IsUnspecified() || !slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(ip) }) {
			return errOutside
		}
		return nil
	}}}
}

// NewStatus returns a probe of a stock worker from beside it, which asks as a [Prober] does.
func NewStatus(apiURL string) ports.Probe { return newStatus(apiURL, &net.Dialer{}) }

// Probe implements [ports.Prober].
func (p *Prober) Probe(apiURL string) ports.Probe { return newStatus(apiURL, p.dialer) }

// Dial implements [ports.Prober].
func (p *Prober) Dial(ctx context.Context, apiURL string) error {
	probe := newStatus(apiURL, p.dialer)
	if probe.invalid != nil {
		return probe.invalid
	}
	conn, err := probe.dial(ctx)
	conn.close()
	return err
}

func newStatus(apiURL string, dialer *net.Dialer) *HTTP {
	// A hostname is any text, and must not bring credentials, a path or a query with it.
	u, err := url.Parse(apiURL)
	if err != nil || u.Port() == "" || u.Scheme+"://"+u.Host != apiURL {
		return &HTTP{name: "GET " + domain.Excerpt(apiURL), endpoint: &endpoint{invalid: errors.New("that is no host and port")}}
	}
	u.Path = statusPath
	config := func() *tls.Config { return &tls.Config{InsecureSkipVerify: true, ServerName: u.Hostname()} }
	return newHTTP(u, dialer, config, func(status int) bool { return status < http.StatusInternalServerError })
}
