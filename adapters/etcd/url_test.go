package etcd_test

import (
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/etcd"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"etcd://db":                        "etcd://db:2379/local",
		"etcds://user:secret@b:2,a:1/prod": "etcds://a:1,b:2/prod",
	} {
		if got := newRegistry(t, url, group).Address(); got != want {
			t.Errorf("Address of %s = %s, want %s", url, got, want)
		}
	}
	if got, want := newRegistry(t, "etcd://db/prod", "g").Key("id"), "/sorna/prod/ai/backend/service_discovery/g/id"; got != want {
		t.Errorf("Key = %s, want %s", got, want)
	}
	for url, want := range map[string]string{
		"http://db":          "scheme",
		"etcd://db/a/b":      "more than a namespace",
		"etcd://user@db":     "both a user and a password",
		"etcd://db?tls=true": "unknown parameter",
		"etcd://db?ca=a.pem": "not encrypted",
	} {
		adaptertest.WantError(t, errOf(etcd.NewAnnouncer(url, group, nil)), want)
	}
}
