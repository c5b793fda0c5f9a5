package redis_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

const secret = "s3cr3t-p4ss"

// leastPrivileges are the users of docs/backends.md, for any group.
var leastPrivileges = []string{
	"user worker on >" + secret + " ~service_discovery.* ~rollcall.*.keepalive.* &rollcall.* " +
		"+eval +set +hgetall +hset +hdel +del +pttl +pexpire +publish +subscribe +ping +select +cluster|slots",
	"user coordinator on >" + secret + " %R~service_discovery.* ~rollcall.* &rollcall.* " +
		"+scan +hscan +pttl +set +get +info +subscribe +ping +select +cluster|slots",
}

func as(rawURL, user string) string {
	scheme, rest, _ := strings.Cut(rawURL, "://")
	if _, hosts, found := strings.Cut(rest, "@"); found {
		rest = hosts
	}
	return scheme + "://" + url.UserPassword(user, secret).String() + "@" + rest
}

// runContract gives each side only its own privileges.
func runContract(t *testing.T, rawURL string, masters []*redistest.Server, started func()) {
	onOwner := func(args ...any) (err error) {
		for _, master := range masters {
			if err = master.Client().Do(context.Background(), args...).Err(); !goredis.HasErrorPrefix(err, "MOVED") {
				break
			}
		}
		return err
	}
	porttest.Registry(t, porttest.RegistryServer{
		Secret: secret,
		Open: func(t *testing.T, group string) (ports.Registry, ports.Announcer) {
			return newRegistry(t, as(rawURL, "coordinator"), group), newAnnouncer(t, as(rawURL, "worker"), group)
		},
		Litter: func(key string) error { return onOwner("SET", key, "not a hash") },
		Remove: func(key string) error { return onOwner("DEL", key) },
		Flush: func() (err error) {
			for _, master := range masters {
				err = errors.Join(err, master.Client().FlushAll(context.Background()).Err())
			}
			return err
		},
		Stop: func() {
			for _, master := range masters {
				master.Stop()
			}
		},
		Start: func() {
			for _, master := range masters {
				if master.Exited() {
					master.Restart()
				}
			}
			started()
		},
	})
}

func TestContractOnRedisWithTLS(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{CA: adaptertest.NewCA(t), Password: "admin", Config: leastPrivileges})
	runContract(t, server.URL(), []*redistest.Server{server}, func() {})
}

func TestContractOnValkey(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{Program: redistest.Valkey, Config: leastPrivileges})
	runContract(t, server.URL(), []*redistest.Server{server}, func() {})
}

func TestContractOnSentinel(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t, redistest.Options{Password: "admin", Config: leastPrivileges})
	s.Sentinel.Do("ACL", "SETUSER", "finder", "on", ">"+secret, "allchannels",
		"+sentinel|get-master-addr-by-name", "+sentinel|sentinels", "+subscribe", "+ping")
	runContract(t, s.URL()+"?sentinel_user=finder&sentinel_password="+secret, []*redistest.Server{s.Master}, func() {})
}

func TestContractOnCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{Password: "admin", Config: leastPrivileges})
	runContract(t, cluster.URL(), cluster.Masters, cluster.AwaitHealthy)
}

func TestUsersWithoutTheKeepalivesAreToldThatTheyAreForbidden(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{Config: []string{
		"user keyless on >" + secret + " ~service_discovery.* +@all", "user setless on >" + secret + " ~* +@all -set -pttl",
	}})
	record := porttest.SampleRecord("edge")
	record.Keepalive = time.Minute
	for _, user := range []string{"keyless", "setless"} {
		_, write := newAnnouncer(t, as(server.URL(), user), group).KeepAlive(t.Context(), record)
		_, read := newRegistry(t, as(server.URL(), user), group).Keepalives(t.Context(), []string{record.InstanceID})
		if !errors.Is(write, domain.ErrForbidden) || !errors.Is(read, domain.ErrForbidden) {
			t.Errorf("%s: writing = %v, reading = %v; want ErrForbidden", user, write, read)
		}
	}
}
