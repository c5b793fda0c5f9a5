package bridge

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheOldSecretLastsUntilTheWorkerShowsTheNew(t *testing.T) {
	w := newWorld(t)
	b, err := New(w.config)
	if err != nil {
		t.Fatal(err)
	}
	for _, next := range []string{"never-used", "new", ""} {
		if err := b.SetSecret(next); (err != nil) != (next == "") {
			t.Fatalf("SetSecret(%q) = %v", next, err)
		}
	}
	for i, step := range []struct {
		token  string
		status int
	}{{secret, 200}, {"never-used", 401}, {"new", 200}, {secret, 401}} {
		request, reply := httptest.NewRequest(http.MethodPut, "/api/worker", strings.NewReader(putBody)), httptest.NewRecorder()
		request.Header.Set("X-BackendAI-Token", step.token)
		if b.ServeHTTP(reply, request); reply.Code != step.status {
			t.Errorf("step %d, with %q: status %d, want %d", i, step.token, reply.Code, step.status)
		}
	}
}
