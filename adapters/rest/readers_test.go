package rest

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
)

// stalledClient reads nothing until the test ends.
type stalledClient struct {
	http.ResponseWriter
	t *testing.T
}

func (c stalledClient) Write([]byte) (int, error) {
	<-c.t.Context().Done()
	return 0, c.t.Context().Err()
}

func TestReadersTakeTurnsAndDelayNoWorker(t *testing.T) {
	withServer(t, func(t *testing.T, s server) {
		worker := s.register(nil)
		for range maxReaders {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/worker", nil)
			request.Header.Set("X-BackendAI-Token", readToken)
			go s.handler.ServeHTTP(stalledClient{httptest.NewRecorder(), t}, request)
		}
		synctest.Wait()
		s.expect(http.StatusOK, http.MethodPatch, worker, "")
		for _, path := range []string{"/api/worker", "/v1/api/worker", worker} {
			s.expect(http.StatusServiceUnavailable, http.MethodGet, path, "")
		}
	})
}
