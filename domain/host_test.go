package domain_test

import (
	"testing"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestCanonicalHost(t *testing.T) {
	for want, spellings := range map[string][]string{
		"a.example":    {"a.example", "A.Example."},
		"::1":          {"::1", "[::1]", "0:0:0:0:0:0:0:1"},
		"2001:db8::a":  {"[2001:0DB8:0:0::000A]"},
		"192.0.2.1":    {"192.0.2.1.", "::ffff:192.0.2.1", "[::FFFF:c000:201]"},
		"fe80::1%eth0": {"[FE80:0::1%eth0]"},
		"localhost":    {"localhost."},
	} {
		for _, spelling := range spellings {
			if got := domain.CanonicalHost(spelling); got != want {
				t.Errorf("CanonicalHost(%q) = %q, want %q", spelling, got, want)
			}
		}
	}
}
