// Package webhook posts events to an HTTP endpoint, signed as the Standard
// Webhooks specification describes.
//
// A [Sink] makes one attempt for each call, and is safe for concurrent use. The
// coordinator orders, retries and resumes deliveries. An event keeps its
// webhook-id in every attempt, so a receiver can drop repeats.
package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// timeout is the shortest that the specification recommends.
	timeout = 15 * time.Second
	// maxWait bounds what a reply can ask for.
	maxWait = time.Hour
	// maxReply is how much of a reply is read so that its connection can be reused.
	maxReply = 64 << 10
)

// Config describes one endpoint.
type Config struct {
	// URL is treated as a secret, apart from its host.
	URL string
	// Secret is "whsec_" and the base64 of at least 24 random bytes. While a secret
	// is being replaced, give both, separated by white space.
	Secret string
	// Kinds are the events to send; empty means all.
	Kinds []domain.EventKind
}

// Sink is a [ports.Sink] for one endpoint.
type Sink struct {
	name        string
	credentials atomic.Pointer[credentials]
	kinds       []domain.EventKind
	client      *http.Client
}

// credentials are what may change while a sink is in use.
type credentials struct {
	url  string
	keys signingKeys
}

// New returns a [*domain.FieldError] for a bad URL or secret.
func New(config Config) (*Sink, error) {
	name, err := nameOf(config.URL)
	if err != nil {
		return nil, err
	}
	s := &Sink{name: name, kinds: slices.Clone(config.Kinds), client: &http.Client{
		Timeout: timeout,
		// Following a redirect would turn the POST into a GET, and lose the event.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		if s.client.Transport, err = reload.NewTransport("SSL_CERT_FILE", nil, standard, reload.TrustSystem); err != nil {
			return nil, err
		}
	}
	if err := s.SetCredentials(config.URL, config.Secret); err != nil {
		return nil, err
	}
	return s, nil
}

// SetCredentials gives later deliveries another secret, and the user and password of
// endpointURL, the rest of which cannot change. After an error, which is a
// [*domain.FieldError], the old ones stay.
func (s *Sink) SetCredentials(endpointURL, secret string) error {
	if name, _ := nameOf(endpointURL); name != s.name {
		return &domain.FieldError{Field: "webhook", Problem: "only the user and password of " + s.name + " can change while we run", Fix: "restart for another URL"}
	}
	keys, err := parseSecret(secret)
	if err == nil {
		s.credentials.Store(&credentials{endpointURL, keys})
	}
	return err
}

func nameOf(endpointURL string) (string, error) {
	endpoint, err := url.Parse(endpointURL)
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return "", &domain.FieldError{Field: "webhook", Problem: "is not an HTTP URL", Fix: "write https://host/path"}
	}
	// A new password is the same endpoint, and keeps its place in the log.
	endpoint.User = nil
	digest := sha256.Sum256([]byte(endpoint.String()))
	return fmt.Sprintf("%s/%x", endpoint.Host, digest[:4]), nil
}

// Name is the endpoint's host and a digest of the rest of its URL.
func (s *Sink) Name() string { return s.name }

// Deliver posts the change, and succeeds only on a 2xx reply.
func (s *Sink) Deliver(ctx context.Context, change domain.Change) error {
	if len(s.kinds) > 0 && !slices.Contains(s.kinds, change.Kind) {
		return nil
	}
	if err := s.post(ctx, change); err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("post to webhook %s: %w", s.name, err)
	}
	return nil
}

func (s *Sink) post(ctx context.Context, change domain.Change) error {
	body, err := json.Marshal(newPayload(change))
	if err != nil {
		return err
	}
	now := s.credentials.Load()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, now.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	id, sentAt := change.Cursor.String(), strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "rollcall")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", sentAt)
	request.Header.Set("Webhook-Signature", now.keys.sign(id, sentAt, body))

	reply, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReply)
	return verdict(reply)
}

func verdict(reply *http.Response) error {
	switch code, wait := reply.StatusCode, retryAfter(reply.Header); {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return fmt.Errorf("status %d: redirects are not followed; configure the final URL", code)
	case code == http.StatusGone:
		return &ports.RetryLaterError{After: maxWait, Err: errors.New("status 410: the endpoint is gone, and is tried only once an hour; remove it from --webhook")}
	case wait > 0:
		return &ports.RetryLaterError{After: wait, Err: fmt.Errorf("status %d: it asks to wait for %s", code, wait)}
	default:
		return fmt.Errorf("status %d", code)
	}
}

// retryAfter is not positive unless the reply asks for a wait.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return min(time.Until(at).Round(time.Second), maxWait)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // which gives its largest value for a larger one
	return min(time.Duration(seconds)*time.Second, maxWait)
}
