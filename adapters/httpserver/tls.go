package httpserver

import (
	"crypto/tls"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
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
	files, err := reload.New("tls-cert", config.Log, config.readTLS)
	if err != nil {
		return nil, err
	}
	latest := func(*tls.ClientHelloInfo) (*tls.Config, error) { return files.Get(), nil }
	return &tls.Config{GetConfigForClient: latest, MinVersion: tls.VersionTLS12}, nil
}

func (c Config) readTLS(read reload.Read) (*tls.Config, error) {
	certificate, err := read.KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, &domain.FieldError{Field: "tls-cert", Problem: err.Error(), Fix: "name a certificate's PEM file, and its key's as tls-key"}
	}
	// net/http offers its protocols only on the config that it is given.
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	if c.ClientCAFile == "" {
		return config, nil
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	if config.ClientCAs, err = read.Authorities(c.ClientCAFile); err != nil {
		return nil, &domain.FieldError{Field: "tls-client-ca", Problem: err.Error(), Fix: "give the certificates of the clients' authorities, in PEM"}
	}
	return config, nil
}
