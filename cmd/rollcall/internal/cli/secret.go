package cli

import (
	"crypto/x509"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Secret returns the value of --flag, or the content of --flag-file without the
// white space around it.
func Secret(flag, value, path string) (string, error) {
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", &domain.FieldError{Field: flag, Problem: "is set together with --" + flag + "-file", Fix: "keep one"}
	}
	text, err := readText(path)
	if err != nil {
		return "", &domain.FieldError{Field: flag + "-file", Problem: err.Error(), Fix: "name a readable file that holds the secret"}
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", &domain.FieldError{Field: flag + "-file", Problem: path + " is empty", Fix: "write the secret in it"}
	}
	return text, nil
}

// CertPool reads the PEM certificates that --flag names; nil if path is empty.
func CertPool(flag, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readText(path)
	if err != nil {
		return nil, &domain.FieldError{Field: flag, Problem: err.Error(), Fix: "name a readable PEM file"}
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, &domain.FieldError{Field: flag, Problem: path + " holds no certificate", Fix: "name a PEM file"}
	}
	return pool, nil
}
