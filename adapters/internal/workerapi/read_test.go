package workerapi_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

// FuzzParseRegistration checks that a body is refused with advice, or gives a record that survives being sent on.
func FuzzParseRegistration(f *testing.F) {
	f.Add(`{"authority":"a","hostname":"h","api_port":1,"protocol":"h2","frontend_mode":"port","port_range":[1,2],
		"accepted_traffics":["inference"],"app_filters":[{"key":"k","value":"v"}],"labels":{"a":"b"},"version":"1"}`)
	f.Add(`{"Authority":" a ","hostname":"[::1]","apiPort":"80","protocol":"ProxyProtocol.TCP","frontend_mode":"wildcard",
		"wildcard_domain":".a","wildcard_traffic_port":443.0,"accepted_traffics":"interactive, inference","tls_listen":"yes"}`)
	f.Fuzz(func(t *testing.T, body string) {
		record, err := workerapi.ParseRegistration([]byte(body), "id")
		if err != nil {
			if !errors.As(err, new(*domain.FieldError)) {
				t.Fatalf("error = %v, want a field error", err)
			}
			return
		}
		again, err := workerapi.ParseRegistration(workerapi.NewRegistration(record), "id")
		if diff := cmp.Diff(record, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("sent on: error = %v, record (-first +second):\n%s", err, diff)
		}
	})
}
