package record

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const id = "0b6c5d1e-2f3a-4b4c-8d5e-6f7a8b9c0d1e"

var (
	beatAt = time.Unix(1767323105, 250e6).UTC()
	sample = domain.Record{
		InstanceID: id, Authority: "edge-1", Version: "1.2", Labels: map[string]string{"a/b c": "é"},
		RegisteredAt: time.Unix(1767323045, 0).UTC(),
		Spec: domain.Spec{
			Hostname: "192.0.2.1", APIPort: 10201, Protocol: domain.HTTP2, FrontendMode: domain.PortMode, TLSListen: true,
			PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Inference},
			AppFilters: []domain.AppFilter{{Key: "k", Value: "v"}},
		},
	}
	sampleHash = map[string]string{
		"id": `"` + id + `"`, "display_name": `"edge-1"`, "service_group": `"g"`, "version": `"1.2"`, "labels": `{"a/b c":"é"}`,
		"endpoint":      `{"address":"192.0.2.1","port":10201,"protocol":"h2","prometheus_address":""}`,
		"health_status": `{"registration_time":1767323045.0,"last_heartbeat":1767323105.25}`,
		"extra": `{"frontend_mode":"port","tls_listen":true,"tls_advertised":false,"port_range":[10205,10300],` +
			`"wildcard_domain":null,"wildcard_traffic_port":null,"accepted_traffics":["inference"],` +
			`"filtered_apps_only":false,"app_filters":[{"key":"k","value":"v"}]}`,
	}
	sampleTree = map[string]string{
		"id": id, "display_name": "edge-1", "service_group": "g", "version": "1.2", "labels/a%2Fb%20c": "é",
		"endpoint/address": "192.0.2.1", "endpoint/port": "10201", "endpoint/protocol": "h2", "endpoint/prometheus_address": "",
		"health_status/registration_time": "1767323045.0", "health_status/last_heartbeat": "1767323105.25",
		"extra/frontend_mode": "port", "extra/tls_listen": "True", "extra/tls_advertised": "False",
		"extra/port_range": "[10205, 10300]", "extra/wildcard_domain": "None", "extra/wildcard_traffic_port": "None",
		"extra/accepted_traffics": "['inference']", "extra/filtered_apps_only": "False",
		"extra/app_filters": "[{'key': 'k', 'value': 'v'}]",
	}
)

// removed, as a field's value, removes every field that starts with its name.
const removed = "removed"

func edited(fields map[string]string, edits []string) map[string]string {
	fields = maps.Clone(fields)
	for edit := range slices.Chunk(edits, 2) {
		if fields[edit[0]] = edit[1]; edit[1] == removed {
			maps.DeleteFunc(fields, func(name, _ string) bool { return strings.HasPrefix(name, edit[0]) })
		}
	}
	return fields
}

func hashWith(edits ...string) ports.RawRecord {
	var hash Hash
	for name, content := range edited(sampleHash, edits) {
		hash = append(hash, name, content)
	}
	return hash.RawRecord(id)
}

func treeWith(edits ...string) ports.RawRecord {
	var tree Tree
	for path, content := range edited(sampleTree, edits) {
		tree.Add([]byte(path), []byte(content))
	}
	return tree.Take(id)
}

func TestEncodingsAreBackendAIs(t *testing.T) {
	check := func(encode func(domain.Record, string, time.Time) ([]Field, error), want map[string]string) {
		fields, err := encode(sample, "g", beatAt)
		got := map[string]string{}
		for _, field := range fields {
			got[field.Name] = field.Value
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
	check(EncodeHash, sampleHash)
	check(EncodeTree, sampleTree)
}

func TestEncodingRefusesWhatCouldNotBeReadBack(t *testing.T) {
	for field, spoil := range map[string]func(*domain.Record){
		"id":       func(r *domain.Record) { r.InstanceID = "a/b" },
		"labels":   func(r *domain.Record) { r.Labels = map[string]string{"": "x"} },
		"hostname": func(r *domain.Record) { r.Spec.Hostname = "" },
	} {
		record := sample
		spoil(&record)
		_, err := EncodeTree(record, "g", beatAt)
		if fault, ok := errors.AsType[*domain.FieldError](err); !ok || fault.Field != field {
			t.Errorf("got %v, want a FieldError about %s", err, field)
		}
	}
}

func TestDecodingTakesWhatIsUnambiguous(t *testing.T) {
	for name, raw := range map[string]ports.RawRecord{
		"our hash":               hashWith(),
		"our tree":               treeWith(),
		"strings without quotes": hashWith("display_name", "edge-1", "version", "1.2"),
		"unknown fields":         hashWith("future", "{not JSON"),
		"JSON in a string":       hashWith("extra", loose.JSON.Print(loose.From(sampleHash["extra"]))),
		"numbers as strings":     hashWith("endpoint", `{"address": "192.0.2.1", "port": "10201", "protocol": "HTTP2", "more": [1]}`),
		"a tuple":                treeWith("extra/port_range", "('10205', 10300.0)"),
		"plain lists":            treeWith("extra/port_range", "10205 - 10300", "extra/accepted_traffics", "Inference, inference"),
		"enum reprs":             treeWith("extra/accepted_traffics", "[<AppMode.INFERENCE: 'inference'>]", "extra/frontend_mode", "<FrontendMode.PORT: 'port'>"),
		"enum names":             treeWith("extra/frontend_mode", "FrontendMode.PORT"),
		"other booleans":         treeWith("extra/tls_listen", "1", "extra/tls_advertised", "FALSE", "extra/filtered_apps_only", removed),
		"a dict in one leaf":     treeWith("extra/", removed, "extra", sampleHash["extra"]),
		"unknown leaves":         treeWith("future/a/b/c", "[", "extra/future", "["),
		"the other mode's":       treeWith("extra/wildcard_traffic_port", "left behind"),
		"other times":            treeWith("health_status/registration_time", "2026-01-02 03:04:05+00:00", HeartbeatLeaf, "1767323105250"),
	} {
		got, err := raw.Content.Decode()
		if diff := cmp.Diff(sample, got); err != nil || diff != "" || !raw.HeartbeatAt.Equal(beatAt) {
			t.Errorf("%s: %v, heartbeat at %v (-want +got):\n%s", name, err, raw.HeartbeatAt, diff)
		}
	}
}

func TestFaultsNameTheirFieldAndWorker(t *testing.T) {
	for i, c := range []struct {
		field string
		raw   ports.RawRecord
	}{
		{"extra", hashWith("extra", `{"frontend_mode":`)},
		{"extra", hashWith("extra", `[1]`)},
		{"extra", hashWith("extra", removed, "extras", "{")},
		{"extra", hashWith("extra", removed, "spec", sampleHash["extra"])},
		{"extra", treeWith("extra", removed, "Extar/port_range", "[1, 2]")},
		{"endpoint", hashWith("endpoint", removed)},
		{"labels", hashWith("labels", `{"a":"\u0000"}`)},
		{"labels", hashWith("labels", `{"a":{}}`)},
		{"record", treeWith("padding", strings.Repeat("x", domain.MaxRecordBytes))},
		{"endpoint.address", treeWith("endpoint/address", "\xff")},
		{"endpoint.port", treeWith("endpoint/port", "70000")},
		{"endpoint.port", treeWith("endpoint/port", "80.5")},
		{"endpoint.port", treeWith("endpoint/port", "NaN")},
		{"endpoint.protocol", treeWith("endpoint/protocol", "gopher")},
		{"extra.frontend_mode", treeWith("extra/frontend_mode", removed)},
		{"extra.wildcard_domain", treeWith("extra/frontend_mode", "wildcard")},
		{"extra.port_range", treeWith("extra/port_range", "None")},
		{"extra.port_range", treeWith("extra/port_range", "[2, 1]")},
		{"extra.port_range", treeWith("extra/port_range", "[1, 2, 3]")},
		{"extra.tls_listen", treeWith("extra/tls_listen", "maybe")},
		{"extra.accepted_traffics", treeWith("extra/accepted_traffics", "['batch']")},
		{"extra.accepted_traffics", treeWith("extra/accepted_traffics", removed)},
		{"extra.app_filters", treeWith("extra/app_filters", removed, "extra/app_filters/0/key", "k")},
		{"extra.app_filters[0].key", treeWith("extra/app_filters", "[{'value': 'v'}]")},
	} {
		record, err := c.raw.Content.Decode()
		if fault, ok := errors.AsType[*domain.FieldError](err); !ok || fault.Field != c.field || record.Authority != "edge-1" {
			t.Errorf("case %d: %v for %q, want a FieldError about %s for edge-1", i, err, record.Authority, c.field)
		}
	}
	record, err := hashWith("display_name", `"a\u0000"`).Content.Decode()
	if fault, ok := errors.AsType[*domain.FieldError](err); !ok || fault.Field != "display_name" || record.Authority != "" {
		t.Errorf("a NUL in the name gave %v for %q, want a FieldError and no authority", err, record.Authority)
	}
}

func TestAdviceShowsAValueThatMendsTheRecord(t *testing.T) {
	for leaf, values := range map[string][]string{
		"labels":            {"rack=r1", `["r1"]`, `{"rack":`, `{"rack":[1]}`},
		"endpoint":          {removed, "192.0.2.1:10201", `{"host":"a"}`},
		"extra/app_filters": {"k=v", `{"k":"v"}`, `[{"value":"v"}]`},
	} {
		for _, value := range values {
			_, err := treeWith(leaf+"/", removed, leaf, value).Content.Decode()
			_, example, shown := strings.Cut(fmt.Sprint(err), "a right value of "+strings.ReplaceAll(leaf, "/", ".")+" is ")
			if _, mended := treeWith(leaf+"/", removed, leaf, example).Content.Decode(); !shown || mended != nil {
				t.Errorf("%s = %s: %v; with that advice: %v", leaf, value, err, mended)
			}
		}
	}
}

func TestBareRecordNamesItsWorker(t *testing.T) {
	for _, raw := range []ports.RawRecord{
		hashWith("extra", removed, "display_name", `"appproxy-worker-edge-1"`),
		hashWith("extra", "null"),
		hashWith("extra", "{}"),
		hashWith("extra", removed, "labels", `{"frontend_mode":"port"}`, "future", "1"),
		treeWith("extra", removed, "display_name", "appproxy-worker-edge-1"),
	} {
		_, err := raw.Content.Decode()
		if bare, ok := errors.AsType[*domain.BareRecordError](err); !ok || bare.Authority != "edge-1" {
			t.Errorf("got %v, want a bare record of edge-1", err)
		}
	}
}

func TestDigestIgnoresOnlyTheHeartbeat(t *testing.T) {
	if hashWith("health_status", `{"registration_time":1767323045.0,"last_heartbeat":1}`).Digest != hashWith().Digest ||
		treeWith(HeartbeatLeaf, "1").Digest != treeWith().Digest {
		t.Error("a heartbeat changed a digest")
	}
	for name := range sampleHash {
		if hashWith(name, "1").Digest == hashWith().Digest {
			t.Errorf("the digest misses field %s", name)
		}
	}
	if treeWith("extra/tls_listen", "False", "extra/tls_advertised", "True").Digest == treeWith().Digest {
		t.Error("the digest misses two values that swap places")
	}
}

// FuzzDecode checks that whatever one field holds, the result is a valid record
// or an error of a kind that the coordinator knows.
func FuzzDecode(f *testing.F) {
	for _, fields := range []map[string]string{sampleHash, sampleTree} {
		for name, content := range fields {
			f.Add(name, content)
		}
	}
	f.Fuzz(func(t *testing.T, name, content string) {
		for _, raw := range []ports.RawRecord{hashWith(name, content), treeWith(name, content)} {
			record, err := raw.Content.Decode()
			known := errors.As(err, new(*domain.FieldError)) || errors.As(err, new(*domain.BareRecordError))
			if !known && (err != nil || record.Validate() != nil) {
				t.Fatalf("Decode() = %+v, %v", record, err)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for name, raw := range map[string]ports.RawRecord{"hash": hashWith(), "tree": treeWith()} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := raw.Content.Decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
