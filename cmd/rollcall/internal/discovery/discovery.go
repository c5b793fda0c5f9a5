// Package discovery turns --discovery URLs into adapters. None connects until it
// is used.
package discovery

import (
	"io"
	"log/slog"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Owner closes what was opened for it, as a service.Group does.
type Owner interface{ Close(io.Closer) }

// Registries opens the coordinator's side of each store.
func Registries(owner Owner, urls []string, group string, log *slog.Logger) ([]ports.Registry, error) {
	return open(owner, urls,
		func(url string) (ports.Registry, error) { return redis.NewRegistry(url, group, log) },
		func(url string) (ports.Registry, error) { return etcd.NewRegistry(url, group, log) })
}

// Announcers opens a worker's side of each store.
func Announcers(owner Owner, urls []string, group string, log *slog.Logger) ([]ports.Announcer, error) {
	return open(owner, urls,
		func(url string) (ports.Announcer, error) { return redis.NewAnnouncer(url, group, log) },
		func(url string) (ports.Announcer, error) { return etcd.NewAnnouncer(url, group, log) })
}

func open[T interface{ Address() string }](owner Owner, urls []string, inRedis, inEtcd func(string) (T, error)) ([]T, error) {
	var adapters []T
	seen := map[string]bool{}
	for _, url := range urls {
		url = strings.TrimSpace(url)
		var construct func(string) (T, error)
		switch scheme, _, _ := strings.Cut(strings.ToLower(url), "://"); {
		case strings.HasPrefix(scheme, "redis"):
			construct = inRedis
		case strings.HasPrefix(scheme, "etcd"):
			construct = inEtcd
		default:
			return nil, &domain.FieldError{
				Field:   "discovery",
				Problem: "is not a Redis or etcd URL",
				Fix:     "write redis://host:6379/0 or etcd://host:2379/namespace",
			}
		}
		adapter, err := construct(url)
		if err != nil {
			return nil, err
		}
		if closer, ok := any(adapter).(io.Closer); ok {
			owner.Close(closer)
		}
		if seen[adapter.Address()] {
			return nil, &domain.FieldError{Field: "discovery", Problem: "names " + adapter.Address() + " twice", Fix: "keep one"}
		}
		seen[adapter.Address()] = true
		adapters = append(adapters, adapter)
	}
	return adapters, nil
}
