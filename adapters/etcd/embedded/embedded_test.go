package embedded_test

import (
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/adapters/etcd/embedded"
)

func TestServerAnswersAndRefusesToShare(t *testing.T) {
	dir := t.TempDir()
	server, err := embedded.Start(t.Context(), embedded.Config{Dir: dir, Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	registry, err := etcd.NewRegistry(server.URL(), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer registry.Close()
	if _, err := registry.Probe(t.Context()); err != nil {
		t.Error(err)
	}

	for want, config := range map[string]embedded.Config{
		"is taken":          {Dir: t.TempDir(), Listen: strings.TrimPrefix(server.URL(), "etcd://")},
		"another etcd uses": {Dir: dir, Listen: "127.0.0.1:0"},
		"not a loopback":    {Dir: t.TempDir(), Listen: ":0"},
	} {
		if _, err := embedded.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Start(%+v) = %v, want an error that says %q", config, err, want)
		}
	}
}

func TestServerCanBeClosedAsSoonAsItStarts(t *testing.T) {
	dir := t.TempDir()
	for range 3 {
		server, err := embedded.Start(t.Context(), embedded.Config{Dir: dir, Listen: "127.0.0.1:0"})
		if err != nil {
			t.Fatal(err)
		}
		if err := server.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
