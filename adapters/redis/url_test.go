package redis_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestAddressIsCanonicalAndHasNoCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"redis://cache":                    "redis://cache:6379/0",
		"REDIS://user:p%2Fa@ss@[::1]:7/3/": "redis://[::1]:7/3",
		"rediss://:secret@[::1]":           "rediss://[::1]:6379/0",
		"redis+sentinel://b,a:1/my%20master/2?sentinel_password=secret": "redis+sentinel://a:1,b:26379/my%20master/2",
		"rediss+cluster://b:2,a:1/0":                                    "rediss+cluster://a:1,b:2",
	} {
		if got := newRegistry(t, url, group).Address(); got != want {
			t.Errorf("Address of %s = %s, want %s", url, got, want)
		}
	}
}

func TestBadURLIsRefusedWithoutShowingThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"cache:6379":                        "scheme",
		"redis://":                          "host",
		"redis://cache:0":                   "host",
		"redis://cache:99999":               "host",
		"redis://:secret/secret@cache":      "percent-encode",
		"redis://:secret?secret@cache":      "percent-encode",
		"redis://:secret%@cache":            "percent-encode",
		"redis://a,b":                       "one host",
		"redis://cache/secret":              "not a number",
		"redis://cache/1/2":                 "not a number",
		"redis://cache?secret=secret":       "unknown parameter",
		"redis://cache?ca=ca.pem":           "not encrypted",
		"rediss://cache?ca=missing.pem":     "ca cannot be read",
		"rediss://cache?ca=url_test.go":     "no certificate",
		"rediss://cache?cert=url_test.go":   "cert and key",
		"redis+sentinel://:secret@sentinel": "no master",
		"redis+cluster://a/1":               "only database 0",
	} {
		_, err := redis.NewRegistry(url, group, nil)
		if fault, ok := errors.AsType[*domain.FieldError](err); !ok || fault.Field != "discovery" ||
			!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("NewRegistry(%s) = %v, want a FieldError about %q", url, err, want)
		}
	}
	adaptertest.WantError(t, errOf(redis.NewAnnouncer("redis://cache", "a/b", nil)), "service-group")
	adaptertest.WantError(t, errOf(redis.NewLiveness("etcd://cache")), "backendai-redis")
}
