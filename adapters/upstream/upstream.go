// Package upstream passes requests on to another coordinator, such as
// Backend.AI's own. It adds no token: the caller's goes with the request.
package upstream

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

const (
	dialTimeout = 3 * time.Second
	// replyTimeout outlasts the 15 s that Backend.AI waits for a worker to take a circuit.
	replyTimeout = time.Minute
)

// Proxy is an [http.Handler]. It answers 502 when no coordinator does, and 508
// to a request that it has passed on before.
type Proxy struct {
	targets   []*url.URL
	transport *reload.Transport
	proxy     *httputil.ReverseProxy
	// via marks the requests that we pass on.
	via     string
	log     *slog.Logger
	failing atomic.Bool
	looping atomic.Bool
}

// New returns a proxy to the coordinator at firstURL, which tries the others in
// order when it cannot connect. A bad URL is a *domain.FieldError.
func New(log *slog.Logger, firstURL string, otherURLs ...string) (*Proxy, error) {
	p := &Proxy{via: "1.1 rollcall-" + rand.Text(), log: cmp.Or(log, slog.Default())}
	for _, text := range append([]string{firstURL}, otherURLs...) {
		target, err := workerapi.ParseCoordinatorURL("upstream", text)
		if err != nil {
			return nil, err
		}
		p.targets = append(p.targets, target)
	}
	base := workerapi.NewTransport()
	base.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	base.ResponseHeaderTimeout = replyTimeout
	var err error
	if p.transport, err = reload.NewTransport("SSL_CERT_FILE", p.log, base, reload.TrustSystem); err != nil {
		return nil, err
	}
	p.proxy = &httputil.ReverseProxy{
		Rewrite:        p.rewrite,
		Transport:      roundTripper(p.tryInOrder),
		ModifyResponse: p.answered,
		ErrorHandler:   p.failed,
		ErrorLog:       slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
	}
	return p, nil
}

// Close closes idle connections.
func (p *Proxy) Close() error {
	p.transport.CloseIdleConnections()
	return nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(strings.Join(r.Header.Values("Via"), ","), p.via) {
		const advice = "the upstream leads back to this process: point it at Backend.AI's own coordinator"
		if !p.looping.Swap(true) {
			p.log.Error(advice)
		}
		workerapi.Loop.With(advice).Write(w)
		return
	}
	body, err := workerapi.ReadBody(w, r)
	if err != nil {
		workerapi.ProblemOf(err).Write(w)
		return
	}
	r = r.Clone(r.Context())
	r.ContentLength, r.TransferEncoding = int64(len(body)), nil
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	p.proxy.ServeHTTP(w, r)
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	r.SetXForwarded()
	r.Out.Header.Add("Via", p.via)
	// Our own guard has answered for the origin; a second answer would void both.
	r.Out.Header.Del("Origin")
}

func (p *Proxy) tryInOrder(r *http.Request) (*http.Response, error) {
	var failures []error
	for _, target := range p.targets {
		response, err := p.send(r, target)
		if err == nil {
			return response, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", target, err))
		// Anything but a read may have had its effect already, unless it was never sent.
		if network, ok := errors.AsType[*net.OpError](err); r.Method != http.MethodGet && (!ok || network.Op != "dial") {
			break
		}
	}
	return nil, errors.Join(failures...)
}

func (p *Proxy) send(r *http.Request, target *url.URL) (_ *http.Response, err error) {
	attempt := httputil.ProxyRequest{In: r, Out: r.Clone(r.Context())}
	attempt.SetURL(target)
	if r.ContentLength > 0 {
		if attempt.Out.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return p.transport.RoundTrip(attempt.Out)
}

func (p *Proxy) answered(*http.Response) error {
	if p.failing.Swap(false) {
		p.log.Info("the upstream coordinator answers again")
	}
	return nil
}

func (p *Proxy) failed(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil && !p.failing.Swap(true) {
		p.log.Warn("the upstream coordinator does not answer, so users cannot open apps through us", "error", err)
	}
	workerapi.BadGateway.Write(w)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
