package healthcheck_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/healthcheck"
)

func TestOnlyA2xxPassesAndErrorsHoldNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	}))
	defer server.Close()
	for path, passes := range map[string]bool{"200": true, "204": true, "302": false, "503": false, "hang-up": false} {
		check, err := healthcheck.New("http://user:hunter2@" + server.Listener.Addr().String() + "/" + path + "?token=hunter2")
		if err != nil {
			t.Fatal(err)
		}
		if err := check.Check(t.Context()); passes != (err == nil) || !passes && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Check of /%s = %v, want passes = %v and no secret", path, err, passes)
		}
	}
}

func TestURLNeedsAScheme(t *testing.T) {
	if _, err := healthcheck.New("localhost:10201/health"); err == nil {
		t.Error("New accepted a URL without a scheme")
	}
}
