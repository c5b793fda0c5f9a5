package loose_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

type (
	object = map[string]any
	list   = []any
)

// spelled returns a worker's fields with edits applied. A nil edit removes its field.
func spelled(edits object) object {
	fields := object{
		"hostname": "edge-1.test", "api_port": 10201, "protocol": "h2", "frontend_mode": "port", "tls_listen": true,
		"port_range": list{10205, 10300}, "accepted_traffics": list{"inference"}, "app_filters": list{object{"key": "k", "value": "7"}},
	}
	maps.Copy(fields, edits)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	return fields
}

var spelledSpec = domain.Spec{
	Hostname: "edge-1.test", APIPort: 10201, Protocol: domain.HTTP2, FrontendMode: domain.PortMode, TLSListen: true,
	PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Inference},
	AppFilters: []domain.AppFilter{{Key: "k", Value: "7"}},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func throughREST(_ *testing.T, fields object) (domain.Record, error) {
	fields["authority"] = "edge-1"
	return workerapi.ParseRegistration(must(json.Marshal(fields)), "id")
}

func endpointOf(fields object) object {
	return object{"address": fields["hostname"], "port": fields["api_port"], "protocol": fields["protocol"]}
}

func throughHash(_ *testing.T, fields object) (domain.Record, error) {
	hash := record.Hash{"display_name", `"edge-1"`, "endpoint", string(must(json.Marshal(endpointOf(fields)))), "extra", string(must(json.Marshal(fields)))}
	return hash.RawRecord("id").Content.Decode()
}

func throughTree(_ *testing.T, fields object) (domain.Record, error) {
	var tree record.Tree
	tree.Add([]byte("display_name"), []byte("edge-1"))
	for parent, leaves := range map[string]object{"endpoint/": endpointOf(fields), "extra/": fields} {
		for name, value := range leaves {
			text, isText := value.(string)
			if !isText {
				text = loose.Python.Print(loose.From(value))
			}
			tree.Add([]byte(parent+name), []byte(text))
		}
	}
	return tree.Take("id").Content.Decode()
}

func throughTOML(t *testing.T, fields object) (domain.Record, error) {
	fields["authority"] = "edge-1"
	fields["api_advertised_addr"] = object{"host": fields["hostname"], "port": fields["api_port"]}
	fields["port_proxy"] = object{"bind_port_range": fields["port_range"]}
	path := filepath.Join(t.TempDir(), "worker.toml")
	if err := os.WriteFile(path, must(toml.Marshal(object{"proxy_worker": fields})), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := backendai.ReadWorkerConfig(path)
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		fault.Field, _, _ = strings.Cut(strings.TrimPrefix(fault.Problem, path+": "), ": ")
	}
	return config.Record, err
}

// asInREST undoes the names that a record and the TOML have for a field.
var asInREST = strings.NewReplacer(
	"extra.", "", "endpoint.address", "hostname", "endpoint.port", "api_port", "endpoint.", "",
	"proxy_worker.api_advertised_addr.host", "hostname", "proxy_worker.api_advertised_addr.port", "api_port",
	"proxy_worker.port_proxy.bind_", "", "proxy_worker.", "",
)

var formats = map[string]func(*testing.T, object) (domain.Record, error){"REST": throughREST, "hash": throughHash, "tree": throughTree, "TOML": throughTOML}

func TestEveryFormatReadsTheSameSpellings(t *testing.T) {
	for name, c := range map[string]struct {
		edits  object
		faulty string
	}{
		"as we write":         {},
		"yes and no":          {edits: object{"tls_listen": "yes", "tls_advertised": "No"}},
		"on and off":          {edits: object{"tls_listen": " ON ", "tls_advertised": "off"}},
		"one and zero":        {edits: object{"tls_listen": 1, "tls_advertised": "0", "filtered_apps_only": ""}},
		"quoted number":       {edits: object{"api_port": " 10201 "}},
		"fraction of zero":    {edits: object{"api_port": "10201.0"}},
		"enum names":          {edits: object{"protocol": " HTTP2", "frontend_mode": "FrontendMode.PORT"}},
		"enum repr":           {edits: object{"protocol": "<ProxyProtocol.HTTP2: 'h2'>"}},
		"range with a dash":   {edits: object{"port_range": "10205 - 10300"}},
		"range with a comma":  {edits: object{"port_range": "10205,10300"}},
		"range as a tuple":    {edits: object{"port_range": "('10205', 10300)"}},
		"list with commas":    {edits: object{"accepted_traffics": "Inference, inference,"}},
		"lists in strings":    {edits: object{"accepted_traffics": `["inference"]`, "app_filters": "[{'key': 'k', 'value': 7}]"}},
		"one value for lists": {edits: object{"accepted_traffics": "inference", "app_filters": object{"key": "k", "value": 7}}},
		"white space":         {edits: object{"hostname": "edge-1.test "}},
		"other keys":          {edits: object{"frontend_mode": nil, "frontendMode": "port", "tls_listen": nil, "TLS-Listen": true}},
		"unknown key":         {edits: object{"future": object{"a": "["}}},

		"no boolean":      {object{"tls_listen": "maybe"}, "tls_listen"},
		"no port":         {object{"api_port": 70000}, "api_port"},
		"fraction":        {object{"api_port": 80.5}, "api_port"},
		"URL for a host":  {object{"hostname": "http://edge-1.test"}, "hostname"},
		"list for a word": {object{"protocol": list{"h2"}}, "protocol"},
		"unknown enum":    {object{"frontend_mode": "both"}, "frontend_mode"},
		"three ports":     {object{"port_range": "1,2,3"}, "port_range"},
		"reversed range":  {object{"port_range": "2-1"}, "port_range"},
		"unclosed list":   {object{"port_range": "[1, 2"}, "port_range"},
		"no traffics":     {object{"accepted_traffics": nil}, "accepted_traffics"},
		"unknown traffic": {object{"accepted_traffics": "inference,batch"}, "accepted_traffics"},
		"half a filter":   {object{"app_filters": list{object{"key": "k"}}}, "app_filters[0].value"},
		"two spellings":   {object{"frontend_mode": nil, "frontendMode": "port", "Frontend-Mode": "wildcard"}, "frontend_mode"},
	} {
		for format, read := range formats {
			got, err := read(t, spelled(c.edits))
			fault, _ := errors.AsType[*domain.FieldError](err)
			if c.faulty == "" {
				if diff := cmp.Diff(spelledSpec, got.Spec); err != nil || diff != "" {
					t.Errorf("%s, in %s: error = %v, spec (-want +got):\n%s", name, format, err, diff)
				}
			} else if fault == nil || asInREST.Replace(fault.Field) != c.faulty {
				t.Errorf("%s, in %s: error = %v, want a fault in %s", name, format, err, c.faulty)
			}
		}
	}
}

func TestUnknownWordIsShownWithTheKnownOnes(t *testing.T) {
	for _, field := range []string{"protocol", "frontend_mode", "accepted_traffics"} {
		for _, word := range []string{"other", "a<b>", "<placeholder>"} {
			for format, read := range formats {
				_, err := read(t, spelled(object{field: word}))
				if err == nil || !strings.Contains(err.Error(), word) || !strings.Contains(err.Error(), "use one of") {
					t.Errorf("%s = %q, in %s: error = %v, want that word and the known ones", field, word, format, err)
				}
			}
		}
	}
}

func TestValidRecordIsReadAsItStands(t *testing.T) {
	want := spelledSpec
	want.TraefikMarkerPath = " /run/marker "
	for _, read := range []func(*testing.T, object) (domain.Record, error){throughHash, throughTree} {
		got, err := read(t, spelled(object{"TLS-Listen": false, "tlsAdvertised": true, "traefik_last_used_marker_path": want.TraefikMarkerPath}))
		if diff := cmp.Diff(want, got.Spec); err != nil || diff != "" {
			t.Errorf("error = %v, spec (-want +got):\n%s", err, diff)
		}
	}
}
