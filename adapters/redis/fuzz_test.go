package redis

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// FuzzParseURL checks that a URL is refused with advice, or has an address that names the same registry.
func FuzzParseURL(f *testing.F) {
	f.Add("redis://user:p%40ss@[::1]:6380/2")
	f.Add("redis+sentinel://:secret@b,a:1/my%2Fmaster/3?sentinel_password=x")
	f.Add("rediss+cluster://a:7000,b:7001")
	f.Fuzz(func(t *testing.T, raw string) {
		if strings.Contains(raw, "?") && strings.Contains(strings.ToLower(raw), "rediss") {
			return // its parameters would name files to open
		}
		first, err := parseURL(raw, 0)
		if err != nil {
			if !errors.As(err, new(*domain.FieldError)) {
				t.Fatalf("parseURL(%q) = %v, want a field error", raw, err)
			}
			return
		}
		again, err := parseURL(first.address, 0)
		if err != nil || again.address != first.address || again.options.DB != first.options.DB ||
			again.options.MasterName != first.options.MasterName || again.credentials.Password != "" {
			t.Fatalf("%q has the address %q, which parses as %q, %v", raw, first.address, again.address, err)
		}
	})
}

// FuzzDecodeCircuitEvent gives the same bytes as a whole message, as a payload and as args.
func FuzzDecodeCircuitEvent(f *testing.F) {
	const circuit = `{"id":"0b6c5d1e-2f3a-4b4c-8d5e-6f7a8b9c0d1e"}`
	f.Add("\x92\xa1w\xd9\x2f[" + circuit + "]")
	f.Add("\x93\xa1w\xd9\x2d" + circuit + "\xa2[]")
	f.Add("\xdd\xff\xff\xff\xff\xdb\xff\xff\xff\xff")
	f.Add(`{"target_worker_authority":"w","circuits":[` + circuit + `]}`)
	f.Fuzz(func(t *testing.T, data string) {
		messages := []string{data}
		for _, name := range []string{"appproxy_circuit_removed_event", "appproxy_circuit_route_updated_event"} {
			messages = append(messages,
				fmt.Sprintf(`{"name":%q,"payload":%q}`, name, data),
				fmt.Sprintf(`{"name":%q,"args":%q}`, name, base64.StdEncoding.EncodeToString([]byte(data))))
		}
		for _, message := range messages {
			var heard []uuid.UUID
			decodeCircuitEvent(message, func(_ string, id uuid.UUID) { heard = append(heard, id) })
			if slices.Contains(heard, uuid.Nil) || len(heard) > len(data)/32 {
				t.Fatalf("heard of %v in %s", heard, message)
			}
		}
	})
}
