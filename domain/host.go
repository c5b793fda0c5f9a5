package domain

import (
	"net/netip"
	"strings"
)

// CanonicalHost is equal for all spellings of one host: in any letter case, with or
// without brackets or a final dot, and in any form of an IP address. It looks up no
// name. It is for comparing, not for dialling, where a final dot matters.
func CanonicalHost(hostname string) string {
	host := strings.ToLower(strings.TrimRight(strings.TrimLeft(hostname, "["), "]."))
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return host
}
