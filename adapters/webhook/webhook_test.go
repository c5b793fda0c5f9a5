package webhook_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/appproxy-discovery/rollcall/adapters/webhook"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var lost = domain.Change{Event: domain.Event{
	Cursor: domain.Cursor{Log: "abc", Seq: 7}, Kind: domain.StatusEvent,
	WorkerID: uuid.MustParse("00000000-0000-4000-8000-000000000001"), Authority: `edge "1"`,
	From: domain.Alive, To: domain.Lost, Reason: domain.Refused, Source: domain.SourceRedis,
	Note: "nothing listens", LostUnexpectedly: true,
	At: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
}}

func secret(letter string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

func newSink(t *testing.T, config webhook.Config) ports.Sink {
	t.Helper()
	sink, err := webhook.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return sink
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestReferenceLibraryVerifiesEitherSecretAndNoOther(t *testing.T) {
	const want = `{"type":"worker.status_changed","timestamp":"2030-01-02T03:04:05Z","data":{"cursor":"abc-7",` +
		`"workerId":"00000000-0000-4000-8000-000000000001","authority":"edge \"1\"","previousStatus":"ALIVE",` +
		`"status":"LOST","reason":"REFUSED","source":"REDIS","note":"nothing listens","lostUnexpectedly":true}}`
	var calls atomic.Int32
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		if id := r.Header.Get("webhook-id"); string(body) != want || id != "abc-7" {
			t.Errorf("delivery %s = %s, want abc-7 = %s", id, body, want)
		}
		for letter, valid := range map[string]bool{"a": true, "b": true, "c": false} {
			verifier, err := standardwebhooks.NewWebhook(secret(letter))
			if err == nil {
				err = verifier.Verify(body, r.Header)
			}
			if (err == nil) != valid {
				t.Errorf("secret %s: Verify = %v, want valid = %v", letter, err, valid)
			}
		}
	})
	sink := newSink(t, webhook.Config{URL: url, Secret: secret("a") + "\n" + secret("b")})
	for range 2 {
		if err := sink.Deliver(t.Context(), lost); err != nil {
			t.Fatal(err)
		}
	}
	if calls.Load() != 2 {
		t.Errorf("calls = %d, want 2", calls.Load())
	}
}

func TestOnlyA2xxReplyIsADelivery(t *testing.T) {
	for status, delivered := range map[int]bool{200: true, 204: true, 302: false, 307: false, 410: false, 503: false} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/elsewhere" {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			}
		})
		err := newSink(t, webhook.Config{URL: url, Secret: secret("a")}).Deliver(t.Context(), lost)
		if (err == nil) != delivered {
			t.Errorf("status %d: Deliver = %v, want delivered = %v", status, err, delivered)
		}
	}
}

func TestRepliesCanAskForAWait(t *testing.T) {
	inTenMinutes := time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat)
	for _, c := range []struct {
		status     int
		retryAfter string
		want       time.Duration
	}{
		{429, "120", 2 * time.Minute}, {503, inTenMinutes, 10 * time.Minute}, {410, "", time.Hour},
		{503, "99999999999999999999", time.Hour}, {503, "soon", 0}, {503, "-5", 0}, {500, "", 0},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
		})
		err := newSink(t, webhook.Config{URL: url, Secret: secret("a")}).Deliver(t.Context(), lost)
		var got time.Duration
		if later, ok := errors.AsType[*ports.RetryLaterError](err); ok {
			got = later.After
		}
		if err == nil || got.Round(time.Minute) != c.want {
			t.Errorf("status %d with Retry-After %q: %v and a wait of %v, want %v", c.status, c.retryAfter, err, got, c.want)
		}
	}
}

func TestUnwantedKindsAreNotSent(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the endpoint was called") })
	sink := newSink(t, webhook.Config{URL: url, Secret: secret("a"), Kinds: []domain.EventKind{domain.SpecEvent}})
	if err := sink.Deliver(t.Context(), lost); err != nil {
		t.Error(err)
	}
}

func TestSilentEndpointIsGivenUpWithoutShowingItsURL(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	sink := newSink(t, webhook.Config{URL: strings.Replace(url, "//", "//hush:hush@", 1) + "/hush?hush", Secret: secret("a")})
	err := sink.Deliver(ctx, lost)
	if !errors.Is(err, context.Canceled) || strings.Contains(err.Error()+sink.Name(), "hush") {
		t.Errorf("Deliver to %s = %v, want a cancellation that shows only the host", sink.Name(), err)
	}
}

func TestNameFollowsThePathButNotThePassword(t *testing.T) {
	name := func(url string) string { return newSink(t, webhook.Config{URL: url, Secret: secret("a")}).Name() }
	a, samePath, otherPath := name("https://u:1@hooks.test/a"), name("https://u:2@hooks.test/a"), name("https://u:1@hooks.test/b")
	if a != samePath || a == otherPath {
		t.Errorf("names = %s, %s, %s; want only the last to differ", a, samePath, otherPath)
	}
}

func TestBadConfigNamesTheField(t *testing.T) {
	for _, c := range []struct{ url, secret, field string }{
		{"hooks.test/a", secret("a"), "webhook"},
		{"ftp://hooks.test", secret("a"), "webhook"},
		{"https://hooks.test", "", "webhook-secret"},
		{"https://hooks.test", "whsec_c2hvcnQ=", "webhook-secret"},
		{"https://hooks.test", strings.Repeat("!", 40), "webhook-secret"},
	} {
		_, err := webhook.New(webhook.Config{URL: c.url, Secret: c.secret})
		if bad, ok := errors.AsType[*domain.FieldError](err); !ok || bad.Field != c.field {
			t.Errorf("New(%q, %q) = %v, want an error for %s", c.url, c.secret, err, c.field)
		}
	}
}
