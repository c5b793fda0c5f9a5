package domain

import (
	"cmp"
	"fmt"
	"time"
)

// DefaultServiceGroup is the group under which Backend.AI's proxy workers announce.
const DefaultServiceGroup = "appproxy-worker"

// Limits of a record.
const (
	// MaxRecordBytes bounds the names and values of one record in a registry.
	MaxRecordBytes = 64 << 10
	// MaxLabels bounds the labels of one record.
	MaxLabels = 64
	// MaxVersion bounds a version, in characters.
	MaxVersion = 128

	maxAuthority  = 255
	maxInstanceID = 128
	maxLabelText  = 1024
)

// Record is what one running process says about itself, in a registry or in a
// direct registration.
type Record struct {
	// InstanceID names the process. It is the same in every source, and is
	// never used again after a goodbye.
	InstanceID        string
	Authority         string
	Version           string
	PrometheusAddress string
	// Stock means that the worker is Backend.AI's own, which writes a bare record too.
	// Backend.AI scrapes it by that one, so this one keeps PrometheusAddress from it.
	// It is for announcing, and is not read back.
	Stock  bool
	Labels map[string]string
	Spec   Spec
	// RegisteredAt is on the worker's clock, so it only ever breaks ties.
	RegisteredAt time.Time
	// Keepalive, if positive, claims that the registry holds a keepalive for as long
	// as the instance lives, and is how long that outlasts a renewal. The claim
	// concerns one registry, so it is not stored with a worker.
	Keepalive time.Duration
}

// Validate returns a [*FieldError] for the first field that cannot be accepted.
func (r Record) Validate() error {
	return cmp.Or(
		ValidateAuthority(r.Authority),
		ValidateInstanceID(r.InstanceID),
		r.Spec.Validate(),
		CheckText("version", r.Version, MaxVersion),
		CheckText("prometheus_address", r.PrometheusAddress, maxHostname),
		checkLabels(r.Labels),
	)
}

// ValidateAuthority returns a [*FieldError] unless authority can name a worker.
func ValidateAuthority(authority string) error {
	return checkName("authority", authority, maxAuthority)
}

// ValidateInstanceID returns a [*FieldError] unless id can name an instance.
func ValidateInstanceID(id string) error {
	return checkName("id", id, maxInstanceID)
}

func checkLabels(labels map[string]string) error {
	if len(labels) > MaxLabels {
		return &FieldError{"labels", fmt.Sprintf("has %d labels", len(labels)), fmt.Sprintf("keep at most %d", MaxLabels)}
	}
	for name, value := range labels {
		if err := cmp.Or(CheckText("labels", name, maxLabelText), CheckText("labels", value, maxLabelText)); err != nil {
			return err
		}
	}
	return nil
}
