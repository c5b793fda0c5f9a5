// Package client calls a coordinator's GraphQL API, for the command line and for
// tests. A Client is safe for concurrent use.
//
// genqlient generates the types and the calls from operations.graphql. Its
// transports are not used: the HTTP one reads a reply of any size and takes any
// JSON for a result, and the WebSocket one sends no ping, fails on a pong and
// drops the code of an "error" message, so a watch could neither notice silence
// nor tell when to give up.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Khan/genqlient/graphql"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// defaultTimeout leaves room for the refresh of a large fleet.
	defaultTimeout = time.Minute
	maxReplyBytes  = 256 << 20
)

// Codes of an [Error].
const (
	Unauthenticated = "UNAUTHENTICATED"
	Forbidden       = "FORBIDDEN"
	BadUserInput    = "BAD_USER_INPUT"
	NotFound        = "NOT_FOUND"
	Conflict        = "CONFLICT"
	CursorExpired   = "CURSOR_EXPIRED"
	Unavailable     = "UNAVAILABLE"
)

// ErrNotRollcall means that another server answers at the URL, as Backend.AI's
// coordinator does on the same default port.
var ErrNotRollcall = errors.New("it is not a rollcall coordinator")

// Error is the coordinator's own answer, as opposed to a failure to reach it.
type Error struct {
	Message    string
	Locations  []struct{ Line int }
	Extensions struct{ Code string }
}

func (e *Error) Error() string { return e.Message }

func newError(code, message string) *Error {
	e := &Error{Message: message}
	e.Extensions.Code = code
	return e
}

// Code returns the code of an [Error], and "" for any other error.
func Code(err error) string {
	if answer, ok := errors.AsType[*Error](err); ok {
		return answer.Extensions.Code
	}
	return ""
}

// Variables are those of an operation that is not in operations.graphql.
type Variables map[string]any

type Config struct {
	// URL is the coordinator's, with or without "http://" and "/graphql".
	URL   string
	Token string
	// LatestToken, if set, is asked for each request, in place of Token.
	LatestToken func() string
	// TLS sets up https from files, again whenever those change.
	TLS func(reload.Read, *tls.Config) error
	// Timeout bounds a request.
	Timeout time.Duration
	// Silence is how long a subscription may go without an answer to its pings.
	Silence time.Duration
}

type Client struct {
	endpoint *url.URL
	config   Config
	http     *http.Client
}

func New(config Config) (*Client, error) {
	if !strings.Contains(config.URL, "://") {
		config.URL = "http://" + config.URL
	}
	endpoint, err := url.Parse(config.URL)
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, &domain.FieldError{Field: "url", Problem: "is not an HTTP URL", Fix: "write http://host:10200"}
	}
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), "/graphql") + "/graphql"
	config.Timeout, config.Silence = cmp.Or(config.Timeout, defaultTimeout), cmp.Or(config.Silence, defaultSilence)
	if config.TLS == nil {
		config.TLS = reload.TrustSystem
	}
	transport, err := reload.NewTransport("TLS", nil, &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}, IdleConnTimeout: 10 * time.Second}, config.TLS)
	if err != nil {
		return nil, err
	}
	return &Client{endpoint, config, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Address is the endpoint, without credentials.
func (c *Client) Address() string { return c.endpoint.Redacted() }

type operation struct {
	Query     string `json:"query"`
	Variables any    `json:"variables,omitempty"`
}

type result struct {
	Data   json.RawMessage
	Errors []*Error
}

func (r result) into(data any) error {
	if len(r.Errors) > 0 {
		return r.Errors[0]
	}
	if data == nil {
		return nil
	}
	return json.Unmarshal(r.Data, data)
}

// MakeRequest implements [graphql.Client] for the generated calls.
func (c *Client) MakeRequest(ctx context.Context, request *graphql.Request, response *graphql.Response) error {
	return withKnownFields(request.Query, func(query string) error { return c.Do(ctx, query, request.Variables, response.Data) })
}

// Do runs a query or mutation, and decodes its data into data unless that is nil.
func (c *Client) Do(ctx context.Context, query string, variables, data any) error {
	body, err := json.Marshal(operation{query, variables})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.config.Timeout, fmt.Errorf("no answer in %s", c.config.Timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.header()
	request.Header.Set("Content-Type", "application/json")
	reply, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer reply.Body.Close()

	var answer result
	err = json.NewDecoder(io.LimitReader(reply.Body, maxReplyBytes)).Decode(&answer)
	// Backend.AI's error replies have a "data" key too, so only status 200 makes data a result.
	if err != nil || answer.Errors == nil && (answer.Data == nil || reply.StatusCode != http.StatusOK) {
		if ctx.Err() != nil {
			return c.unreachable(context.Cause(ctx))
		}
		return c.refused(reply.StatusCode)
	}
	return answer.into(data)
}

// Ready asks /health/readyz, which takes no token.
func (c *Client) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.config.Timeout, fmt.Errorf("no answer in %s", c.config.Timeout))
	defer cancel()
	address := c.endpoint.JoinPath("../health/readyz")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: %s answered %d %s", address.Redacted(), reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}

func (c *Client) header() http.Header {
	header := http.Header{"User-Agent": {"rollcall"}}
	token := c.config.Token
	if c.config.LatestToken != nil {
		token = c.config.LatestToken()
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return header
}

func (c *Client) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("cannot reach the coordinator at %s: %w", c.Address(), err)
}

// refused describes a reply that holds no GraphQL result.
func (c *Client) refused(status int) error {
	message := fmt.Sprintf("%s answered %d %s", c.Address(), status, http.StatusText(status))
	switch status {
	case http.StatusUnauthorized:
		return newError(Unauthenticated, message)
	case http.StatusForbidden:
		return newError(Forbidden, message)
	case http.StatusNotFound:
		return fmt.Errorf("%s: %w", message, ErrNotRollcall)
	default:
		return errors.New(message + ", without a GraphQL result")
	}
}
