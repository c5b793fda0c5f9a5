package access

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// CheckListen returns a [*domain.FieldError] if address is not a host and port, or
// would let other machines in without a secret.
func (g *Guard) CheckListen(address string) error {
	if err := checkAddress(address); err != nil {
		return err
	}
	if g.open() && !isLoopback(address) {
		return &domain.FieldError{
			Field:   "listen",
			Problem: domain.Excerpt(address) + " is not a loopback address, and there is no secret",
			Fix:     "set api-secret, or listen on 127.0.0.1",
		}
	}
	return nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return &domain.FieldError{Field: "listen", Problem: domain.Excerpt(address) + " is not a host and port", Fix: "write it as 127.0.0.1:10200"}
	}
	return nil
}

// checkLocal reads Host too, since a web page can point its own name at 127.0.0.1.
func checkLocal(r *http.Request) error {
	if !isLoopback(r.RemoteAddr) {
		return fmt.Errorf("%w: without api-secret only this machine is served", domain.ErrForbidden)
	}
	if !isLoopback(r.Host) {
		return fmt.Errorf("%w: without api-secret the Host header must be localhost or a loopback address, not %s",
			domain.ErrForbidden, domain.Excerpt(r.Host))
	}
	return nil
}

// isLoopback takes a host with or without a port, and looks nothing up.
func isLoopback(address string) bool {
	host := strings.ToLower((&url.URL{Host: address}).Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
