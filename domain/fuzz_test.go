package domain_test

import (
	"testing"

	"github.com/appproxy-discovery/rollcall/domain"
)

// FuzzWords checks that what is read of a cursor, an enum or a host reads the same once it is written.
func FuzzWords(f *testing.F) {
	for _, seed := range []string{"abc-12", "ProxyProtocol.HTTP2", " Wildcard ", "[::FFFF:1.2.3.4]", "fe80::1%eth0", "A.example."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if cursor, err := domain.ParseCursor("after", text); err == nil {
			if again, err := domain.ParseCursor("after", cursor.String()); err != nil || again != cursor || cursor.Seq < 0 {
				t.Errorf("cursor %q is %+v, and then %+v, %v", text, cursor, again, err)
			}
		}
		if protocol, err := domain.ParseProtocol(text); err == nil {
			if again, err := domain.ParseProtocol(protocol.Wire()); err != nil || again != protocol {
				t.Errorf("protocol %q is %q, and then %q, %v", text, protocol, again, err)
			}
		}
		if host := domain.CanonicalHost(text); domain.CanonicalHost(host) != host {
			t.Errorf("host %q is %q, and then %q", text, host, domain.CanonicalHost(host))
		}
	})
}
