package etcd

import (
	"crypto/tls"
	"net/url"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// defaultNamespace is Backend.AI's.
const defaultNamespace = "local"

// target is what a URL says.
type target struct {
	endpoints      []string
	namespace      string
	user, password string
	tls            *tls.Config
	// address is the URL in a canonical form, without credentials.
	address string
}

func parseURL(raw string) (target, error) {
	u, err := registryurl.Parse(raw, "etcd", "etcds")
	if err != nil {
		return target{}, err
	}
	t := target{endpoints: u.Addrs("2379"), namespace: defaultNamespace, user: u.User, password: u.Password}
	switch {
	case len(u.Path) > 1:
		return target{}, registryurl.Error("the URL's path is more than a namespace", "end it with one name, such as /"+defaultNamespace)
	case u.User == "" && u.Password != "", u.User != "" && u.Password == "":
		return target{}, registryurl.Error("etcd needs both a user and a password", "write user:password@ before the hosts")
	case len(u.Path) == 1:
		t.namespace = u.Path[0]
	}
	if err := u.CheckQuery(); err != nil {
		return target{}, err
	}
	slices.Sort(t.endpoints)
	t.address = u.Scheme + "://" + strings.Join(t.endpoints, ",") + "/" + url.PathEscape(t.namespace)
	t.tls, err = u.TLS(u.Scheme == "etcds")
	return t, err
}
