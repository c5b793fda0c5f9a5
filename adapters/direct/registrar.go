// Package direct registers a worker with a coordinator over Backend.AI's worker
// API. The coordinator may be rollcall or Backend.AI's own.
package direct

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Registrar is a [ports.Registrar]. It is safe for concurrent use, and one can
// serve many workers. It never retries, and follows no redirect.
type Registrar struct {
	client *workerapi.Client
}

var _ ports.Registrar = (*Registrar)(nil)

// NewRegistrar returns a [*domain.FieldError] for a bad URL. It connects to nothing.
func NewRegistrar(coordinatorURL, secret string) (*Registrar, error) {
	client, err := workerapi.NewClient(coordinatorURL, secret)
	if err != nil {
		return nil, err
	}
	return &Registrar{client: client}, nil
}

// SetSecret replaces the secret for later calls.
func (r *Registrar) SetSecret(secret string) { r.client.SetSecret(secret) }

// Address implements [ports.Registrar].
func (r *Registrar) Address() string { return r.client.Address() }

// Register implements [ports.Registrar].
func (r *Registrar) Register(ctx context.Context, record domain.Record) (uuid.UUID, error) {
	var reply struct {
		ID uuid.UUID `json:"id"`
	}
	put := call(http.MethodPut, "/api/worker", record.InstanceID)
	put.Body = workerapi.NewRegistration(record)
	err := r.client.Do(ctx, put, func(body *json.Decoder) error {
		if err := body.Decode(&reply); err != nil {
			return err
		}
		if reply.ID == uuid.Nil {
			return errors.New("the reply has no worker id, so this is no coordinator")
		}
		return nil
	})
	return reply.ID, err
}

// Heartbeat implements [ports.Registrar].
func (r *Registrar) Heartbeat(ctx context.Context, workerID uuid.UUID, instanceID string) error {
	return r.client.Do(ctx, call(http.MethodPatch, "/api/worker/"+workerID.String(), instanceID), nil)
}

// Deregister implements [ports.Registrar].
func (r *Registrar) Deregister(ctx context.Context, workerID uuid.UUID, instanceID string) error {
	err := r.client.Do(ctx, call(http.MethodDelete, "/api/worker/"+workerID.String(), instanceID), nil)
	if errors.Is(err, domain.ErrNotFound) {
		return nil
	}
	return err
}

// DeregisterFor implements [ports.FailureDeregistrar].
func (r *Registrar) DeregisterFor(ctx context.Context, workerID uuid.UUID, instanceID string, reason domain.Reason) (understood bool, err error) {
	var reply workerapi.Success
	withdrawal := call(http.MethodDelete, "/api/worker/"+workerID.String(), instanceID)
	withdrawal.Header.Set(workerapi.ReasonHeader, string(reason))
	err = r.client.Do(ctx, withdrawal, func(body *json.Decoder) error { return body.Decode(&reply) })
	if errors.Is(err, domain.ErrNotFound) {
		return false, nil
	}
	return reply.Reason != "", err
}

func call(method, path, instanceID string) workerapi.Call {
	header := http.Header{workerapi.InstanceHeader: {instanceID}, "Prefer": {workerapi.PreferMinimal}}
	return workerapi.Call{Method: method, Path: path, Header: header}
}
