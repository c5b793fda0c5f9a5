package registryurl

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"slices"
	"strings"
)

var tlsParameters = []string{"ca", "cert", "key"}

// TLS returns the configuration that the query describes, or nil unless secure.
func (u URL) TLS(secure bool) (*tls.Config, error) {
	if !secure {
		if slices.ContainsFunc(tlsParameters, u.Query.Has) {
			protocol, _, _ := strings.Cut(u.Scheme, "+")
			return nil, Error("the URL names TLS files, but "+u.Scheme+":// is not encrypted", "use "+protocol+"s in the scheme")
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if u.Query.Has("ca") {
		certs, err := os.ReadFile(u.Query.Get("ca"))
		if err != nil {
			return nil, Error("ca cannot be read: "+err.Error(), "name a PEM file")
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(certs) {
			return nil, Error("ca holds no certificate", "name a PEM file")
		}
	}
	if u.Query.Has("cert") || u.Query.Has("key") {
		// Each handshake reads the files, so that a renewal needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(u.Query.Get("cert"), u.Query.Get("key"))
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, Error("cert and key cannot be used: "+err.Error(), "name a PEM certificate and its key")
		}
	}
	return config, nil
}
