package httpserver

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/appproxy-discovery/rollcall/domain"
)

// loadTLS returns nil for a listener without TLS.
func loadTLS(config Config) (*tls.Config, error) {
	switch {
	case config.CertFile == "" && config.KeyFile == "" && config.ClientCAFile == "":
		return nil, nil
	case config.CertFile == "":
		return nil, &domain.FieldError{Field: "tls-cert", Problem: "is missing", Fix: "TLS needs both tls-cert and tls-key"}
	case config.KeyFile == "":
		return nil, &domain.FieldError{Field: "tls-key", Problem: "is missing", Fix: "TLS needs both tls-cert and tls-key"}
	}
	certificate, err := tls.LoadX509KeyPair(config.CertFile, config.KeyFile)
	if err != nil {
		return nil, &domain.FieldError{Field: "tls-cert", Problem: err.Error(), Fix: "give a certificate, and its key as tls-key, in PEM"}
	}
	tlsConfig := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if config.ClientCAFile == "" {
		return tlsConfig, nil
	}
	const fix = "give the certificates of the clients' authorities, in PEM"
	authorities, err := os.ReadFile(config.ClientCAFile)
	if err != nil {
		return nil, &domain.FieldError{Field: "tls-client-ca", Problem: err.Error(), Fix: fix}
	}
	tlsConfig.ClientAuth, tlsConfig.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !tlsConfig.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, &domain.FieldError{Field: "tls-client-ca", Problem: "holds no certificate", Fix: fix}
	}
	return tlsConfig, nil
}
