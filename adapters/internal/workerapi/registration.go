package workerapi

import (
	"bytes"
	"encoding/json"

	"github.com/appproxy-discovery/rollcall/adapters/internal/specwire"
	"github.com/appproxy-discovery/rollcall/domain"
)

// NewRegistration returns the body of a PUT.
func NewRegistration(record domain.Record) json.RawMessage {
	// These are ours. Backend.AI ignores them.
	return withSpec(record.Authority, &record.Spec, false, struct {
		Version           string            `json:"version,omitempty"`
		PrometheusAddress string            `json:"prometheus_address,omitempty"`
		Labels            map[string]string `json:"labels,omitempty"`
	}{record.Version, record.PrometheusAddress, record.Labels})
}

// withSpec returns one object of the authority, the spec's fields and those of rest.
func withSpec(authority string, spec *domain.Spec, isReply bool, rest any) json.RawMessage {
	object := bytes.NewBuffer(make([]byte, 0, 1024))
	encoder := json.NewEncoder(object)
	write := func(prefix string, value any) {
		object.WriteString(prefix)
		_ = encoder.Encode(value)         // no type of this package fails
		object.Truncate(object.Len() - 1) // the encoder's newline
	}
	write(`{"authority":`, authority)
	for _, field := range specwire.Fields {
		if !isReply || !field.NotInReply {
			write(`,"`+field.Name+`":`, field.Write(spec))
		}
	}
	brace := object.Len()
	write("", rest)
	data := object.Bytes()
	if string(data[brace:]) == "{}" {
		return append(data[:brace], '}')
	}
	data[brace] = ','
	return data
}
