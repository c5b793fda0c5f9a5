package registryurl

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

var tlsParameters = []string{"ca", "cert", "key"}

// TLS returns the configuration that the query describes, or nil unless secure.
func (u URL) TLS(secure bool) (*reload.Value[*tls.Config], error) {
	if !secure {
		if slices.ContainsFunc(tlsParameters, u.Query.Has) {
			protocol, _, _ := strings.Cut(u.Scheme, "+")
			return nil, Error("the URL names TLS files, but "+u.Scheme+":// is not encrypted", "use "+protocol+"s in the scheme")
		}
		return nil, nil
	}
	return reload.New("the TLS of "+strings.Join(u.Hosts, ","), nil, u.readTLS)
}

func (u URL) readTLS(read reload.Read) (*tls.Config, error) {
	if u.Query.Has("ca") && u.Query.Get("ca") == "" {
		return nil, Error("ca is empty", "name a PEM file")
	}
	authorities, err := read.Authorities(u.Query.Get("ca"))
	if err != nil {
		return nil, Error("ca cannot be read: "+err.Error(), "name a PEM file")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	if u.Query.Has("cert") || u.Query.Has("key") {
		pair, err := read.KeyPair(u.Query.Get("cert"), u.Query.Get("key"))
		if err != nil {
			return nil, Error("cert and key cannot be used: "+err.Error(), "name a PEM certificate and its key")
		}
		// Unlike Certificates, this shows it whichever authorities the server names.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}
