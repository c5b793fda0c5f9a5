// Package discovery turns --discovery URLs into adapters. None connects until it
// is used.
package discovery

import (
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var backends = []backend{
	newBackend(redis.Backend, redis.NewRegistry, redis.NewAnnouncer),
	newBackend(etcd.Backend, etcd.NewRegistry, etcd.NewAnnouncer),
}

type constructor[T any] = func(url, group string, log *slog.Logger) (T, error)

type backend struct {
	name, schemePrefix, exampleURL string

	registry  constructor[ports.Registry]
	announcer constructor[ports.Announcer]
}

func newBackend[R ports.Registry, A ports.Announcer](describe func() (string, string, string), registry constructor[R], announcer constructor[A]) backend {
	name, schemePrefix, exampleURL := describe()
	return backend{
		name, schemePrefix, exampleURL,
		func(url, group string, log *slog.Logger) (ports.Registry, error) { return registry(url, group, log) },
		func(url, group string, log *slog.Logger) (ports.Announcer, error) { return announcer(url, group, log) },
	}
}

func backendOf(url string) (backend, error) {
	var names, examples []string
	for _, b := range backends {
		if strings.HasPrefix(strings.ToLower(url), b.schemePrefix) {
			return b, nil
		}
		names, examples = append(names, b.name), append(examples, b.exampleURL)
	}
	return backend{}, &domain.FieldError{Field: "discovery", Problem: "is not a " + strings.Join(names, " or ") + " URL", Fix: "write " + strings.Join(examples, " or ")}
}

// Sources returns every source as a flag takes it.
func Sources() (words []string) {
	for _, b := range backends {
		words = append(words, strings.ToLower(b.name))
	}
	return append(words, strings.ToLower(string(domain.SourceDirect)))
}

// Owner closes what was opened for it, as a service.Group does.
type Owner interface{ Close(io.Closer) }

// Registries opens the coordinator's side of each registry.
func Registries(owner Owner, urls []string, group string, log *slog.Logger) ([]ports.Registry, error) {
	return open(owner, urls, func(b backend, url string) (ports.Registry, error) { return b.registry(url, group, log) })
}

// Announcers opens a worker's side of each registry.
func Announcers(owner Owner, urls []string, group string, log *slog.Logger) ([]ports.Announcer, error) {
	return open(owner, urls, func(b backend, url string) (ports.Announcer, error) { return b.announcer(url, group, log) })
}

// SetURLs gives each adapter the credentials of its own URL, in whatever order they are.
// An adapter's SetURL refuses the URL of any other address.
func SetURLs[T any](adapters []T, urls []string) error {
	var faults []error
	if len(urls) != len(adapters) {
		faults = append(faults, &domain.FieldError{Field: "discovery", Problem: "has gained or lost a URL", Fix: "restart for that"})
	}
	for i, adapter := range adapters {
		settable, ok := any(adapter).(interface{ SetURL(string) error })
		if ok && !slices.ContainsFunc(urls, func(url string) bool { return settable.SetURL(url) == nil }) && i < len(urls) {
			faults = append(faults, settable.SetURL(urls[i])) // most likely the one that was meant
		}
	}
	return errors.Join(faults...)
}

func open[T interface{ Address() string }](owner Owner, urls []string, construct func(backend, string) (T, error)) ([]T, error) {
	var adapters []T
	seen := map[string]bool{}
	for _, url := range urls {
		url = strings.TrimSpace(url)
		b, err := backendOf(url)
		if err != nil {
			return nil, err
		}
		adapter, err := construct(b, url)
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
