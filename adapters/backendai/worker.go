package backendai

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/internal/specwire"
	"github.com/appproxy-discovery/rollcall/domain"
)

// A stock worker's own defaults.
const (
	defaultHost            = "0.0.0.0"
	defaultAPIPort         = 10201
	defaultHeartbeatPeriod = 10 * time.Second
	markerSocket           = "last-used-time-marker.socket"
)

// derived are the spec fields that a stock worker works out from other keys. Any
// other field is the key of its own name in [proxy_worker].
var derived = []string{"hostname", "api_port", "frontend_mode", "port_range", "wildcard_domain", "wildcard_traffic_port", "traefik_last_used_marker_path"}

// parser remembers which key gave each field, so that an error can name the key.
type parser struct {
	keys   map[string]string
	config WorkerConfig
}

func parse(document loose.Value) (WorkerConfig, error) {
	p := parser{keys: map[string]string{}}
	worker := document.Get("proxy_worker").Required()
	p.readPlainKeys(worker)
	p.readAddresses(worker)
	p.readLocalURL(worker.Get("api_bind_addr"))
	p.readFrontend(worker)
	p.config.Record.Labels = document.Get("service_discovery").Get("extra_labels").Texts()
	p.config.RedisURL = redisURL(document.Get("redis"))
	p.config.APISecret = document.Get("secrets").Get("api_secret").Text()
	p.config.CoordinatorURL = worker.Get("coordinator_endpoint").Word()
	period := time.Duration(worker.Get("heartbeat_period").Float() * float64(time.Second))
	p.config.HeartbeatPeriod = cmp.Or(max(period, 0), defaultHeartbeatPeriod)

	record := &p.config.Record
	if err := document.Err(); err != nil {
		return WorkerConfig{}, err
	}
	if fault, ok := errors.AsType[*domain.FieldError](cmp.Or(domain.ValidateAuthority(record.Authority), record.Spec.Validate())); ok {
		fault.Field = cmp.Or(p.keys[fault.Field], "proxy_worker."+fault.Field)
		return WorkerConfig{}, fault
	}
	record.Spec = record.Spec.Normalized()
	return p.config, nil
}

func (p *parser) from(field string, value loose.Value) loose.Value {
	p.keys[field] = value.Path()
	return value.Required()
}

func (p *parser) readPlainKeys(worker loose.Value) {
	p.config.Record.Authority = worker.Get("authority").Required().Word()
	for _, field := range specwire.Fields {
		if !slices.Contains(derived, field.Name) {
			field.Read(worker.Get(field.Name), &p.config.Record.Spec)
		}
	}
}

func (p *parser) readAddresses(worker loose.Value) {
	record := &p.config.Record
	api := worker.Get("api_advertised_addr").Or(worker.Get("api_bind_addr"))
	p.keys["hostname"], p.keys["api_port"] = api.Path()+".host", api.Path()+".port"
	record.Spec.Hostname, record.Spec.APIPort = defaultHost, defaultAPIPort
	if api.IsSet() {
		record.Spec.Hostname, record.Spec.APIPort = hostAndPort(api)
	}
	if unspecified(record.Spec.Hostname) {
		p.config.Warnings = append(p.config.Warnings, &domain.FieldError{
			Field:   "proxy_worker.api_advertised_addr",
			Problem: "the worker's address is " + record.Spec.Hostname + ", which nobody can connect to",
			Fix:     "set this key to the address that users reach",
		})
	}
	// A stock worker gives Prometheus its bound address, even if that is 0.0.0.0.
	for _, address := range []loose.Value{worker.Get("announce_addr"), worker.Get("api_bind_addr"), api} {
		if !address.IsSet() {
			continue
		}
		if host, port := hostAndPort(address); !unspecified(host) {
			record.PrometheusAddress = joinHostPort(host, port)
			return
		}
	}
}

func (p *parser) readLocalURL(bound loose.Value) {
	local := domain.Spec{Hostname: defaultHost, APIPort: defaultAPIPort, TLSListen: p.config.Record.Spec.TLSListen}
	if bound.IsSet() {
		local.Hostname, local.APIPort = hostAndPort(bound)
	}
	if unspecified(local.Hostname) {
		local.Hostname = map[bool]string{false: "127.0.0.1", true: "::1"}[strings.Contains(local.Hostname, ":")]
	}
	p.config.LocalURL = local.APIURL()
}

func (p *parser) readFrontend(worker loose.Value) {
	spec, traefik := &p.config.Record.Spec, worker.Get("traefik")
	if traefik.IsSet() {
		spec.TraefikMarkerPath = markerPath(traefik.Get("last_used_time_marker_directory").Required().Word())
	}
	frontend := worker
	if strings.EqualFold(worker.Get("frontend_mode").Word(), "traefik") {
		frontend = traefik.Required()
	}
	spec.FrontendMode = loose.Enum(frontend.Get("frontend_mode"), parseFrontendMode)

	ports, wildcard := frontend.Get("port_proxy"), frontend.Get("wildcard_domain")
	switch {
	case spec.FrontendMode == domain.WildcardMode:
		spec.WildcardDomain = p.from("wildcard_domain", wildcard.Get("domain")).Word()
		if advertised := wildcard.Get("advertised_port"); advertised.Int() != 0 || frontend.Path() == traefik.Path() {
			spec.WildcardTrafficPort = p.from("wildcard_traffic_port", advertised).Int()
		} else {
			_, spec.WildcardTrafficPort = hostAndPort(p.from("wildcard_traffic_port", wildcard.Get("bind_addr")))
		}
	case frontend.Path() == traefik.Path():
		spec.PortRange = p.from("port_range", ports.Get("port_range")).PortRange()
	default:
		spec.PortRange = p.from("port_range", ports.Get("advertised_port_range").Or(ports.Get("bind_port_range"))).PortRange()
	}
}

// markerPath is empty unless it is sure to be what the worker sends, and then the stored
// one stays. 25.15 sends the directory as it is written. Later workers resolve it,
// from their own working directory and home, and through symbolic links.
func markerPath(directory string) string {
	resolved, err := filepath.EvalSymlinks(directory) // fails where we do not see the worker's files
	if !path.IsAbs(directory) || strings.Contains(directory+"/", "/../") || err == nil && resolved != path.Clean(directory) {
		return ""
	}
	return path.Join(directory, markerSocket)
}

func parseFrontendMode(text string) (domain.FrontendMode, error) {
	mode, err := domain.ParseFrontendMode(text)
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		fault.Fix += " (or traefik, with a [proxy_worker.traefik] table that has one of those)"
	}
	return mode, err
}

func redisURL(redis loose.Value) string {
	u := url.URL{Scheme: "redis", Path: "/0"}
	if password := redis.Get("password").Text(); password != "" {
		u.User = url.UserPassword("", password)
	}
	var sentinels []string
	for _, sentinel := range redis.Get("sentinel").List() {
		sentinels = append(sentinels, joinHostPort(hostAndPort(sentinel)))
	}
	switch {
	case len(sentinels) > 0:
		u.Scheme, u.Host = "redis+sentinel", strings.Join(sentinels, ",")
		u.Path = "/" + redis.Get("service_name").Required().Word() + "/0"
	case redis.IsSet():
		u.Host = joinHostPort(hostAndPort(redis.Get("addr").Required()))
	default:
		return ""
	}
	return u.String()
}

// hostAndPort reads { host = "…", port = … }, or "host:port".
func hostAndPort(address loose.Value) (string, int) {
	if !address.IsText() {
		return address.Get("host").Required().Word(), address.Get("port").Required().Int()
	}
	host, portText, err := net.SplitHostPort(address.Word())
	port, portErr := strconv.Atoi(portText)
	if err != nil || portErr != nil {
		address.Refuse("is not a host and port", `write it as { host = "10.0.0.5", port = 10201 }`)
	}
	return host, port
}

func joinHostPort(host string, port int) string {
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
}

func unspecified(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && address.IsUnspecified()
}
