package workerapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/internal/specwire"
	"github.com/appproxy-discovery/rollcall/domain"
)

// ReadBody returns the whole body, or an error that [ProblemOf] can describe.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxBodyBytes {
		return nil, &http.MaxBytesError{Limit: MaxBodyBytes}
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		return nil, &domain.FieldError{Field: "body", Problem: "was cut short", Fix: "send it again"}
	}
	return data, err
}

// ParseObject reads a body that is one JSON object, or empty.
func ParseObject(data []byte) (loose.Value, error) {
	malformed := func(problem string) (loose.Value, error) {
		return loose.Value{}, &domain.FieldError{Field: "body", Problem: problem, Fix: "send one JSON object"}
	}
	text, err := loose.UTF8("body", data)
	if err != nil {
		return loose.Value{}, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var object map[string]any
	err = decoder.Decode(&object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return malformed(fmt.Sprintf("is not JSON at byte %d: %v", syntax.Offset, syntax))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return malformed("is not a whole JSON object")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return malformed("goes on after its object")
	}
	return loose.Document(loose.From(object)), nil
}

// ParseRegistration returns the valid, normalized record in the body of a PUT.
// Unknown fields are ignored, as Backend.AI does.
func ParseRegistration(data []byte, instanceID string) (domain.Record, error) {
	body, err := ParseObject(data)
	if err != nil {
		return domain.Record{}, err
	}
	record := domain.Record{
		InstanceID:        instanceID,
		Authority:         body.Get("authority").Required().Word(),
		Version:           body.Get("version").Word(),
		PrometheusAddress: body.Get("prometheus_address").Word(),
		Labels:            body.Get("labels").Texts(),
	}
	for _, field := range specwire.Fields {
		field.Read(body.Get(field.Name), &record.Spec)
	}
	if err := body.Err(); err != nil {
		return domain.Record{}, err
	}
	// Validating first bounds the work of normalizing, and keeps the filters' places.
	if err := record.Validate(); err != nil {
		return domain.Record{}, err
	}
	record.Spec = record.Spec.Normalized()
	return record, nil
}

// PathID returns the {id} of the request's route.
func PathID(r *http.Request) (uuid.UUID, error) {
	text := r.PathValue("id")
	id, err := uuid.Parse(text)
	if err != nil {
		return id, &domain.FieldError{Field: "id", Problem: domain.Excerpt(text) + " is not a UUID", Fix: "use the id that registration returned"}
	}
	return id, nil
}
