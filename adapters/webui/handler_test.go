package webui_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/webui"
)

// request sends headers given as name, value, name, value.
func request(method, path string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	webui.NewHandler().ServeHTTP(w, r)
	return w
}

func TestRoutes(t *testing.T) {
	for _, test := range []struct {
		method, path string
		status       int
		contentType  string
		allowOrigin  string
	}{
		{http.MethodGet, "/", 200, "text/html", ""},
		{http.MethodHead, "/playground", 200, "text/html", ""},
		{http.MethodGet, "/embed/rollcall.js", 200, "text/javascript", "*"},
		{http.MethodGet, "/assets/licenses.txt", 200, "text/plain", ""},
		{http.MethodGet, "/assets/", 404, "text/plain", ""},
		{http.MethodGet, "/playground/", 301, "", ""},
		{http.MethodGet, "/nothing", 404, "text/plain", ""},
		{http.MethodPost, "/", 405, "text/plain", ""},
	} {
		w := request(test.method, test.path)
		contentType, allowOrigin := w.Header().Get("Content-Type"), w.Header().Get("Access-Control-Allow-Origin")
		if w.Code != test.status || !strings.HasPrefix(contentType, test.contentType) || allowOrigin != test.allowOrigin {
			t.Errorf("got %d, type %q, origin %q; want %+v", w.Code, contentType, allowOrigin, test)
		}
	}
}

func TestPagesLinkOnlyToOurFilesByRelativeURL(t *testing.T) {
	link := regexp.MustCompile(`(?:href|src)="([^"]*)"`)
	for _, page := range []string{"/", "/playground"} {
		w := request(http.MethodGet, page)
		if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q, want a strict one", page, policy)
		}
		links := link.FindAllStringSubmatch(w.Body.String(), -1)
		if len(links) == 0 {
			t.Errorf("%s links to nothing", page)
		}
		for _, match := range links {
			got := request(http.MethodGet, "/"+match[1])
			if got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" {
				t.Errorf("%s links to %q, which answers %d with %v", page, match[1], got.Code, got.Header())
			}
		}
	}
}

func TestCompressesOnlyWhenAccepted(t *testing.T) {
	plain := request(http.MethodGet, "/embed/rollcall.js")
	for accept, want := range map[string]bool{"gzip": true, "br, GZIP; q=0.5": true, "gzip;q=0": false, "br": false} {
		w := request(http.MethodGet, "/embed/rollcall.js", "Accept-Encoding", accept)
		if got := w.Header().Get("Content-Encoding") == "gzip"; got != want {
			t.Fatalf("%q: compressed = %v, want %v", accept, got, want)
		}
		if differs := w.Header().Get("ETag") != plain.Header().Get("ETag"); differs != want {
			t.Errorf("%q: has an ETag of its own = %v, want %v", accept, differs, want)
		}
		var body io.Reader = w.Body
		if want {
			var err error
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, plain.Body.Bytes()) {
			t.Errorf("%q: got %d bytes and error %v, want the file's %d", accept, len(got), err, plain.Body.Len())
		}
	}
}

func TestUnchangedFileIsNotSentAgain(t *testing.T) {
	tag := request(http.MethodGet, "/").Header().Get("ETag")
	for path, want := range map[string]int{"/": http.StatusNotModified, "/playground": http.StatusOK} {
		if got := request(http.MethodGet, path, "If-None-Match", tag).Code; got != want {
			t.Errorf("%s with the ETag of / = %d, want %d", path, got, want)
		}
	}
}

func TestPlaygroundIsServedTheTabs(t *testing.T) {
	var served []webui.Tab
	if err := json.Unmarshal(request(http.MethodGet, "/assets/tabs.json").Body.Bytes(), &served); err != nil {
		t.Fatal(err)
	}
	if len(served) == 0 || served[0].Name != "workers" || !slices.Equal(served, webui.Tabs()) {
		t.Errorf("served %v, want %v, starting with workers", served, webui.Tabs())
	}
}
