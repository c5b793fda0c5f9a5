package reload

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync"
)

// KeyPair reads a certificate, with any intermediates, and its key from PEM files.
func (read Read) KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := read.pem(certFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate: %w", err)
	}
	key, err := read(keyFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the key: %w", err)
	}
	return tls.X509KeyPair(cert, key)
}

// systemFile is the file that SSL_CERT_FILE names, unless that was unusable at first,
// which the standard library allows.
var systemFile = sync.OnceValue(func() string {
	path := os.Getenv("SSL_CERT_FILE")
	if _, err := Read(ReadFile).appendTo(x509.NewCertPool(), path); err != nil {
		return ""
	}
	return path
})

// Authorities reads PEM certificates. An empty path stands for the system's, and may give
// nil. Go reads those only once, so they gain what SSL_CERT_FILE holds now.
func (read Read) Authorities(path string) (*x509.CertPool, error) {
	if path != "" {
		return read.appendTo(x509.NewCertPool(), path)
	}
	if systemFile() == "" {
		return nil, nil
	}
	system, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	return read.appendTo(system, systemFile())
}

func (read Read) appendTo(pool *x509.CertPool, path string) (*x509.CertPool, error) {
	certs, err := read.pem(path)
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(certs) {
		return nil, errors.New("the file holds no certificate")
	}
	return pool, nil
}

// pem refuses an unfinished last block, which the standard library would skip.
func (read Read) pem(path string) ([]byte, error) {
	text, err := read(path)
	if bytes.LastIndex(text, []byte("-----BEGIN")) > bytes.LastIndex(text, []byte("-----END")) {
		return nil, errors.New("the file ends in the middle of a certificate")
	}
	return text, err
}
