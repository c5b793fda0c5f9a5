package workerapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
)

const maxProblemRunes = 300

// Client calls one coordinator, ours or Backend.AI's.
type Client struct {
	address string
	secret  atomic.Pointer[string]
	http    *http.Client
}

func NewClient(coordinatorURL, secret string) (*Client, error) {
	u, err := ParseCoordinatorURL("coordinator", coordinatorURL)
	if err != nil {
		return nil, err
	}
	// A redirect would take the secret to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	transport, err := reload.NewTransport("SSL_CERT_FILE", nil, NewTransport(), reload.TrustSystem)
	if err != nil {
		return nil, err
	}
	c := &Client{address: u.String(), http: &http.Client{Transport: transport, CheckRedirect: stay}}
	c.SetSecret(secret)
	return c, nil
}

// SetSecret replaces the secret for later calls.
func (c *Client) SetSecret(secret string) { c.secret.Store(&secret) }

// NewTransport returns a transport with connections of its own.
func NewTransport() *http.Transport {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		transport = standard.Clone()
	}
	return transport
}

func (c *Client) Address() string { return c.address }

// Call is one request. Header and Body are optional.
type Call struct {
	Method, Path string
	Header       http.Header
	Body         any
}

// Do passes the body of a successful reply to read. A refusal, or a 404, is the
// domain's error for it.
func (c *Client) Do(ctx context.Context, call Call, read func(*json.Decoder) error) error {
	var body bytes.Buffer
	if call.Body != nil {
		if err := json.NewEncoder(&body).Encode(call.Body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, call.Method, c.address+call.Path, &body)
	if err != nil {
		return err
	}
	if call.Header != nil {
		request.Header = call.Header.Clone()
	}
	request.Header.Set("Content-Type", "application/json")
	if secret := *c.secret.Load(); secret != "" {
		request.Header.Set(TokenHeader, secret)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		err = errorOf(response)
	} else if read != nil {
		err = read(json.NewDecoder(response.Body))
	}
	if err != nil {
		return fmt.Errorf("%s %s%s: %w", call.Method, c.address, call.Path, err)
	}
	// Reading to the end lets the connection be used again; failing to costs only that.
	_, _ = io.CopyN(io.Discard, response.Body, MaxBodyBytes)
	return nil
}

func errorOf(response *http.Response) error {
	var problem Problem
	// A proxy's error page does not decode as a Problem, and then only the status is reported.
	_ = json.NewDecoder(io.LimitReader(response.Body, MaxBodyBytes)).Decode(&problem)
	switch {
	case problem.Type == Disabled.Type:
		return domain.ErrRegistrationDisabled
	case response.StatusCode == http.StatusNotFound:
		return domain.ErrNotFound
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w: use the coordinator's API secret", domain.ErrUnauthenticated)
	}
	text := domain.Storable(cmp.Or(problem.Message, problem.Title, http.StatusText(response.StatusCode)), maxProblemRunes)
	if response.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%w: %q", domain.ErrForbidden, text)
	}
	return fmt.Errorf("status %d: %q", response.StatusCode, text)
}
