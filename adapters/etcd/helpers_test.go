package etcd_test

import (
	"log/slog"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/domain"
)

const group = domain.DefaultServiceGroup

func newRegistry(t testing.TB, url, group string) *etcd.Registry {
	t.Helper()
	registry, err := etcd.NewRegistry(url, group, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { registry.Close() })
	return registry
}

func newAnnouncer(t testing.TB, url, group string) *etcd.Announcer {
	t.Helper()
	announcer, err := etcd.NewAnnouncer(url, group, nil)
	must(t, err)
	t.Cleanup(func() { announcer.Close() })
	return announcer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }
