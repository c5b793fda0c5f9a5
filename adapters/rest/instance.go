package rest

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

// instanceID names the process that sent the request.
func (a *api) instanceID(r *http.Request) (string, error) {
	id := r.Header.Get(workerapi.InstanceHeader)
	if id == "" {
		return domain.InstanceIDOfAddress(clientAddress(r, a.TrustedProxies)), nil
	}
	if fault, ok := errors.AsType[*domain.FieldError](domain.ValidateInstanceID(id)); ok {
		return "", &domain.FieldError{Field: workerapi.InstanceHeader, Problem: fault.Problem, Fix: fault.Fix}
	}
	return id, nil
}

// clientAddress follows X-Forwarded-For backwards for as long as each hop is
// trusted. The client could have forged any hop further left.
func clientAddress(r *http.Request, trusted []netip.Prefix) string {
	client, ok := parseAddress(r.RemoteAddr)
	if !ok {
		return "local" // a Unix socket
	}
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		previous, ok := parseAddress(hop)
		if !ok || !slices.ContainsFunc(trusted, func(proxies netip.Prefix) bool { return proxies.Contains(client) }) {
			break
		}
		client = previous
	}
	return client.String()
}

// parseAddress drops any port, which changes with each connection.
func parseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		text = withPort.Addr().String()
	}
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return address.Unmap().WithZone(""), err == nil
}
