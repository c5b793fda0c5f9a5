package redis_test

import (
	"fmt"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/ports"
)

const fillScript = `
for i = 1, ARGV[1] do
  local id = string.format('%08x-0000-4000-8000-000000000000', i)
  redis.call('HSET', 'service_discovery.appproxy-worker.' .. id, 'id', '"' .. id .. '"', 'display_name', '"edge-' .. i .. '"',
    'service_group', '"appproxy-worker"', 'version', '"1.2.3"', 'labels', '{}',
    'endpoint', '{"address":"192.0.2.1","port":10201,"protocol":"http","prometheus_address":"192.0.2.1:10201"}',
    'health_status', '{"registration_time":1767323045.678901,"last_heartbeat":1767323105.678901}',
    'extra', '{"frontend_mode":"port","tls_listen":false,"tls_advertised":false,"port_range":[10205,10300],"wildcard_domain":null,' ..
      '"wildcard_traffic_port":null,"accepted_traffics":["interactive"],"filtered_apps_only":false,"app_filters":[]}')
end
for i = 1, ARGV[2] do redis.call('SET', 'unrelated.' .. i, i) end
return 1`

func fill(server *redistest.Server, records, unrelatedKeys int) {
	server.Do("EVAL", fillScript, 0, records, unrelatedKeys)
}

func BenchmarkList(b *testing.B) {
	for _, unrelated := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint("records=10000/unrelated=", unrelated), func(b *testing.B) {
			server := redistest.Start(b)
			fill(server, 10_000, unrelated)
			registry := newRegistry(b, server.URL(), group)
			b.ReportAllocs()
			for b.Loop() {
				must(b, errOf(registry.List(b.Context(), func(ports.Reading) error { return nil })))
			}
		})
	}
}
