// Package healthcheck asks a proxy over HTTP whether it can serve.
package healthcheck

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// HTTP is a [ports.HealthCheck] that passes while a GET is answered with 2xx. A
// redirect fails it: a login page says nothing of health.
type HTTP struct {
	url    *url.URL
	client *http.Client
}

var _ ports.HealthCheck = (*HTTP)(nil)

// New returns a [*domain.FieldError] for a bad URL. It connects to nothing.
func New(healthURL string) (*HTTP, error) {
	u, err := url.Parse(healthURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, &domain.FieldError{Field: "health-url", Problem: "is not an HTTP URL", Fix: "write it as http://127.0.0.1:10201/health"}
	}
	return &HTTP{url: u, client: &http.Client{
		// A new connection each time proves that the proxy still accepts them.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Check implements [ports.HealthCheck]. Its errors leave out the URL's
// credentials and query.
func (h *HTTP) Check(ctx context.Context) error {
	if err := h.get(ctx); err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		return fmt.Errorf("GET %s://%s%s: %w", h.url.Scheme, h.url.Host, h.url.EscapedPath(), err)
	}
	return nil
}

func (h *HTTP) get(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url.String(), nil)
	if err != nil {
		return err
	}
	response, err := h.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return nil
}
