// Package registryurl parses what the URLs of registries have in common:
// credentials, several hosts and TLS files.
//
// Its errors quote nothing of a URL, since in a malformed one any part may be
// the password.
package registryurl

import (
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/appproxy-discovery/rollcall/domain"
)

const escapeAdvice = "percent-encode any / ? # or % in the user and password"

// URL is scheme://[user:password@]host[:port][,host[:port]…][/path][?query].
type URL struct {
	Scheme         string
	User, Password string
	// Hosts are as written, with or without a port.
	Hosts []string
	// Path holds the decoded segments.
	Path  []string
	Query url.Values
}

// Parse reads raw, whose scheme must be one of schemes.
func Parse(raw string, schemes ...string) (URL, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(raw), "://")
	u := URL{Scheme: strings.ToLower(scheme)}
	if !found || !slices.Contains(schemes, u.Scheme) {
		return URL{}, Error("the URL's scheme is not known", "start it with one of "+strings.Join(schemes, "://, ")+"://")
	}
	rest, query, _ := strings.Cut(rest, "?")
	hosts, path, _ := strings.Cut(rest, "/")
	var err error
	if at := strings.LastIndexByte(hosts, '@'); at >= 0 {
		user, password, _ := strings.Cut(hosts[:at], ":")
		if u.User, err = url.PathUnescape(user); err == nil {
			u.Password, err = url.PathUnescape(password)
		}
		hosts = hosts[at+1:]
	}
	if err == nil {
		u.Query, err = url.ParseQuery(query)
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err == nil {
			segment, err = url.PathUnescape(segment)
			u.Path = append(u.Path, segment)
		}
	}
	if err != nil || strings.Contains(path, "@") {
		return URL{}, Error("the URL is malformed", escapeAdvice)
	}
	u.Hosts = strings.Split(hosts, ",")
	if slices.ContainsFunc(u.Hosts, badHost) {
		return URL{}, Error("the URL has a missing or malformed host", "write host:port, with commas between several, and "+escapeAdvice)
	}
	return u, nil
}

// Addrs returns the hosts, each with a port.
func (u URL) Addrs(defaultPort string) []string {
	addrs := make([]string, len(u.Hosts))
	for i, host := range u.Hosts {
		addrs[i] = withPort(host, defaultPort)
	}
	return addrs
}

// CheckQuery refuses any parameter but those of TLS and the given ones.
func (u URL) CheckQuery(known ...string) error {
	known = slices.Concat(tlsParameters, known)
	for name := range u.Query {
		if !slices.Contains(known, name) {
			return Error("the URL has an unknown parameter", "use only "+strings.Join(known, ", "))
		}
	}
	return nil
}

// Error is a fault in a discovery URL.
func Error(problem, fix string) error {
	return &domain.FieldError{Field: "discovery", Problem: problem, Fix: fix}
}

func withPort(host, port string) string {
	if strings.HasSuffix(host, "]") || !strings.Contains(host, ":") {
		return host + ":" + port
	}
	return host
}

func badHost(addr string) bool {
	host, port, err := net.SplitHostPort(withPort(addr, "1"))
	if err != nil || host == "" || strings.ContainsFunc(host, func(r rune) bool { return r == '#' || r == ' ' || !unicode.IsPrint(r) }) {
		return true
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err != nil || number == 0
}
