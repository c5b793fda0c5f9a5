package redis

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/adapters/internal/registryurl"
)

// target is what a URL says.
type target struct {
	options     *goredis.UniversalOptions
	credentials registryurl.Credentials
	// address is the URL in a canonical form, without credentials.
	address string
}

func parseURL(raw string, defaultDB int) (target, error) {
	u, err := registryurl.Parse(raw, "redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster")
	if err != nil {
		return target{}, err
	}
	options := &goredis.UniversalOptions{Addrs: u.Addrs("6379"), DB: defaultDB}
	credentials := registryurl.Credentials{User: u.User, Password: u.Password}
	protocol, topology, _ := strings.Cut(u.Scheme, "+")
	var path string
	switch topology {
	case "sentinel":
		err = readSentinel(u, options, &credentials)
		path = fmt.Sprintf("/%s/%d", url.PathEscape(options.MasterName), options.DB)
	case "cluster":
		err = readCluster(u, options)
	default:
		err = readSingle(u, options)
		path = fmt.Sprint("/", options.DB)
	}
	if err == nil {
		credentials.TLS, err = u.TLS(protocol == "rediss")
	}
	return target{options, credentials, u.Scheme + "://" + strings.Join(slices.Sorted(slices.Values(options.Addrs)), ",") + path}, err
}

func readSingle(u registryurl.URL, options *goredis.UniversalOptions) error {
	if len(u.Hosts) > 1 {
		return registryurl.Error(u.Scheme+":// takes one host", "use "+u.Scheme+"+sentinel:// or "+u.Scheme+"+cluster:// for several")
	}
	if err := u.CheckQuery(); err != nil {
		return err
	}
	return readDB(u.Path, options)
}

func readSentinel(u registryurl.URL, options *goredis.UniversalOptions, credentials *registryurl.Credentials) error {
	if len(u.Path) == 0 {
		return registryurl.Error("the URL names no master", "write "+u.Scheme+"://host:port/master/db")
	}
	if err := u.CheckQuery("sentinel_user", "sentinel_password"); err != nil {
		return err
	}
	options.Addrs, options.MasterName = u.Addrs("26379"), u.Path[0]
	credentials.SentinelUser, credentials.SentinelPassword = u.Query.Get("sentinel_user"), u.Query.Get("sentinel_password")
	if !u.Query.Has("sentinel_password") && u.User == "" {
		credentials.SentinelPassword = u.Password // as Backend.AI does; an open sentinel takes any
	}
	return readDB(u.Path[1:], options)
}

func readCluster(u registryurl.URL, options *goredis.UniversalOptions) error {
	if len(u.Path) > 0 && !slices.Equal(u.Path, []string{"0"}) {
		return registryurl.Error("a Redis Cluster has only database 0", "remove the URL's path")
	}
	options.IsClusterMode, options.DB = true, 0
	return u.CheckQuery()
}

func readDB(path []string, options *goredis.UniversalOptions) error {
	if len(path) == 0 {
		return nil
	}
	db, err := strconv.ParseUint(path[0], 10, 31)
	if err != nil || len(path) > 1 {
		return registryurl.Error("the URL's database is not a number", "end it with one, such as /0")
	}
	options.DB = int(db)
	return nil
}
