package reload

import (
	"crypto/tls"
	"log/slog"
	"net/http"
)

// Transport is an [http.RoundTripper] whose TLS settings follow their files.
type Transport struct {
	plain  *http.Transport
	secure *Value[*http.Transport]
}

// NewTransport returns base, with what configure sets for https. Its error is that of configure.
func NewTransport(name string, log *slog.Logger, base *http.Transport, configure func(Read, *tls.Config) error) (*Transport, error) {
	secure, err := New(name, log, func(read Read) (*http.Transport, error) {
		next := base.Clone() // the one that it replaces closes its connections once they are idle
		if next.TLSClientConfig == nil {
			next.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		return next, configure(read, next.TLSClientConfig)
	})
	return &Transport{base, secure}, err
}

// TrustSystem is the configure function of a client that has no TLS files of its own.
func TrustSystem(read Read, config *tls.Config) (err error) {
	if config.RootCAs == nil {
		config.RootCAs, err = read.Authorities("")
	}
	return err
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return t.plain.RoundTrip(r)
	}
	return t.secure.Get().RoundTrip(r)
}

// CloseIdleConnections is that of [http.Transport].
func (t *Transport) CloseIdleConnections() {
	t.plain.CloseIdleConnections()
	t.secure.Get().CloseIdleConnections()
}
