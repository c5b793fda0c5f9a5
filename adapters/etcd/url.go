package etcd

import (
	"net/url"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// defaultNamespace is Backend.AI's.
const defaultNamespace = "local"

// target is what a URL says.
type target struct {
	endpoints []string
	namespace string
	// address is the URL in a canonical form, without credentials.
	address string
}

func parseURL(raw string) (t target, credentials registryurl.Credentials, _ error) {
	u, err := registryurl.Parse(raw, "etcd", "etcds")
	if err != nil {
		return t, credentials, err
	}
	t = target{endpoints: u.Addrs("2379"), namespace: defaultNamespace}
	credentials.User, credentials.Password = u.User, u.Password
	switch {
	case len(u.Path) > 1:
		return t, credentials, registryurl.Error("the URL's path is more than a namespace", "end it with one name, such as /"+defaultNamespace)
	case u.User == "" && u.Password != "", u.User != "" && u.Password == "":
		return t, credentials, registryurl.Error("etcd needs both a user and a password", "write user:password@ before the hosts")
	case len(u.Path) == 1:
		t.namespace = u.Path[0]
	}
	if err := u.CheckQuery(); err != nil {
		return t, credentials, err
	}
	slices.Sort(t.endpoints)
	t.address = u.Scheme + "://" + strings.Join(t.endpoints, ",") + "/" + url.PathEscape(t.namespace)
	credentials.TLS, err = u.TLS(u.Scheme == "etcds")
	return t, credentials, err
}
