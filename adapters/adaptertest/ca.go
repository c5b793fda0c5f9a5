package adaptertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA is a private certificate authority.
type CA struct {
	// CertFile is its certificate, in PEM.
	CertFile string

	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// KeyPair names the PEM files of a certificate and its key.
type KeyPair struct {
	CertFile, KeyFile string
}

// NewCA makes an authority that nothing trusts yet.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t, key: newKey(t), cert: template("rollcall test CA")}
	ca.cert.IsCA, ca.cert.BasicConstraintsValid = true, true
	ca.cert.KeyUsage |= x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, ca.cert, ca.cert, ca.key.Public(), ca.key)
	must(t, err)
	ca.cert, err = x509.ParseCertificate(der)
	must(t, err)
	ca.CertFile = writePEM(t, "CERTIFICATE", der)
	return ca
}

// Issue signs a certificate that suits a client, and a server on loopback.
func (ca *CA) Issue(commonName string) KeyPair {
	t := ca.t
	t.Helper()
	cert, key := template(commonName), newKey(t)
	cert.DNSNames = []string{"localhost"}
	cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, ca.cert, key.Public(), ca.key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return KeyPair{writePEM(t, "CERTIFICATE", certDER), writePEM(t, "PRIVATE KEY", keyDER)}
}

// ClientConfig trusts only this authority, and presents a certificate from it.
func (ca *CA) ClientConfig(commonName string) *tls.Config {
	ca.t.Helper()
	pair := ca.Issue(commonName)
	cert, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	must(ca.t, err)
	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{cert}}
}

// Query is ClientConfig as the parameters of a discovery URL.
func (ca *CA) Query(commonName string) url.Values {
	ca.t.Helper()
	pair := ca.Issue(commonName)
	return url.Values{"ca": {ca.CertFile}, "cert": {pair.CertFile}, "key": {pair.KeyFile}}
}

func template(commonName string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().Add(24 * time.Hour),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func writePEM(t testing.TB, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
