package graph_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"testing"

	"github.com/appproxy-discovery/rollcall/graph"
)

func TestTheAcceptedMediaTypeDecidesTheStatusOfARefusal(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	const plain, modern = "application/json", "application/graphql-response+json"
	for _, test := range []struct {
		accept, query, mediaType string
		status                   int
	}{
		{"", `{ nothing }`, plain, http.StatusOK},
		{"*/*", `{ nothing }`, plain, http.StatusOK},
		{plain + ", " + modern + ";q=0.5", `{ nothing }`, plain, http.StatusOK},
		{modern + "," + plain + ";q=0.9", `{ nothing }`, modern, http.StatusBadRequest},
		{modern, `mutation { refreshDiscovery { added } }`, modern, http.StatusForbidden},
		{modern, `{ workers { count } }`, modern, http.StatusOK},
	} {
		reply := f.request(http.MethodPost, body(test.query, nil), "Authorization", readToken, "Accept", test.accept)
		must(t, reply.Body.Close())
		if got := reply.Header.Get("Content-Type"); got != test.mediaType || reply.StatusCode != test.status {
			t.Errorf("%+v: got %d with %s", test, reply.StatusCode, got)
		}
	}
}

func TestAPersistedQueryIsAnsweredAsApolloExpects(t *testing.T) {
	t.Parallel()
	f := startFleet(t, graph.Config{})
	const extensions = `{"persistedQuery": {"version": 1, "sha256Hash": "00"}}`
	post := func(query string) response {
		request, err := json.Marshal(variables{"query": query, "extensions": json.RawMessage(extensions)})
		must(t, err)
		return f.send(http.MethodPost, string(request), "Authorization", readToken)
	}
	wantError(t, post(""), "PERSISTED_QUERY_NOT_SUPPORTED", "PersistedQueryNotSupported")
	wantJSON(t, post(`{ workers { count } }`).Data, `{"workers": {"count": 0}}`)
	f.url += "?extensions=" + url.QueryEscape(extensions)
	wantError(t, f.send(http.MethodGet, "", "Authorization", readToken), "PERSISTED_QUERY_NOT_SUPPORTED", "PersistedQueryNotSupported")
}
