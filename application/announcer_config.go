package application

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// DirectMode says when a worker registers with a coordinator itself.
type DirectMode string

// The direct modes, spelled as the --direct-registration flag does.
const (
	// DirectAlways registers beside announcing.
	DirectAlways DirectMode = "always"
	// DirectFallback registers while any registry fails, since that may be the only
	// one that the coordinator reads. With no registry, it always registers.
	DirectFallback DirectMode = "fallback"
	// DirectNever only announces.
	DirectNever DirectMode = "never"
)

const (
	// defaultHeartbeat is that of Backend.AI's own services.
	defaultHeartbeat = time.Minute
	// minHeartbeat keeps a mistyped unit from flooding a registry.
	minHeartbeat = 100 * time.Millisecond
	// heartbeatsPerTTL lets two heartbeats in a row go astray.
	heartbeatsPerTTL = 3
	defaultKeepalive = time.Second
	// keepalivesPerTimeout leaves time for two misses, and then for the fallback.
	keepalivesPerTimeout = 4
)

// AnnouncerConfig describes a worker and where to make it known. It needs a
// Record, and at least one registry or coordinator.
type AnnouncerConfig struct {
	// Record is what to announce. Leave its InstanceID empty, unless it continues
	// an instance that was stopped with [ErrHandOver].
	Record domain.Record
	// Reread, if set, gives the record anew whenever the worker may have restarted: when
	// Health passes after a failure other than a timeout or, without Health, each second.
	// After an error, the last record stays.
	Reread func() (domain.Record, error)
	// Stores are all announced to, each at its own pace.
	Stores []ports.Announcer
	// Coordinators are tried in order. The one that answers is kept until it fails.
	Coordinators []ports.Registrar
	// Direct defaults to [DirectFallback].
	Direct DirectMode
	// Heartbeat is 100 ms or more, and defaults to a minute. Direct heartbeats go
	// at least every 10 s.
	Heartbeat time.Duration
	// TTL is how long a record outlives its last heartbeat; by default three.
	TTL time.Duration
	// Keepalive is the time between renewals of the keepalive, by which a death is
	// noticed long before the TTL. It is 100 ms or more, or negative for none. By default
	// it is a second or, since a TTL that is set is a chosen tolerance, then none.
	Keepalive time.Duration
	// KeepaliveTimeout is how long a keepalive outlasts a renewal: two or more, by default four.
	KeepaliveTimeout time.Duration
	// Health, if set, must pass for the worker to be announced. HealthPolicy says how.
	Health       ports.HealthCheck
	HealthPolicy HealthPolicy
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

func (c AnnouncerConfig) withDefaults() AnnouncerConfig {
	c.Record.Spec = c.Record.Spec.Normalized()
	c.Record.Labels = maps.Clone(c.Record.Labels)
	c.Direct = cmp.Or(c.Direct, DirectFallback)
	c.Heartbeat = cmp.Or(c.Heartbeat, defaultHeartbeat)
	if c.TTL == 0 || c.KeepaliveTimeout != 0 {
		c.Keepalive = cmp.Or(c.Keepalive, defaultKeepalive)
	}
	c.KeepaliveTimeout = cmp.Or(c.KeepaliveTimeout, keepalivesPerTimeout*max(c.Keepalive, 0))
	c.TTL = cmp.Or(c.TTL, heartbeatsPerTTL*c.Heartbeat)
	c.Log = cmp.Or(c.Log, slog.Default()).With("authority", c.Record.Authority)
	return c
}

func (c AnnouncerConfig) validate() error {
	switch {
	case c.Heartbeat < minHeartbeat:
		return refuse("heartbeat", fmt.Sprintf("%v is too short", c.Heartbeat), fmt.Sprintf("use %v or more", minHeartbeat))
	case c.TTL <= c.Heartbeat:
		return refuse("ttl", fmt.Sprintf("%v must exceed the heartbeat interval %v", c.TTL, c.Heartbeat), "raise ttl or lower heartbeat")
	case c.Keepalive > 0 && c.Keepalive < minHeartbeat:
		return refuse("keepalive", fmt.Sprintf("%v is too short", c.Keepalive), fmt.Sprintf("use %v or more", minHeartbeat))
	case c.Keepalive > 0 && c.KeepaliveTimeout < 2*c.Keepalive:
		return refuse("keepalive-timeout", fmt.Sprintf("%v is less than two keepalives of %v", c.KeepaliveTimeout, c.Keepalive), "use about four")
	case c.Direct != DirectAlways && c.Direct != DirectFallback && c.Direct != DirectNever:
		return refuse("direct-registration", domain.Excerpt(string(c.Direct))+" is not known", "use one of always, fallback, never")
	case c.Direct == DirectAlways && len(c.Coordinators) == 0:
		return refuse("coordinator", "is missing, but direct-registration is always", "name a coordinator")
	case len(c.Stores) == 0 && (len(c.Coordinators) == 0 || c.Direct == DirectNever):
		return refuse("discovery", "is missing, so nobody would learn of this worker", "name a registry, or a coordinator to register with")
	}
	record := c.Record
	record.InstanceID = cmp.Or(record.InstanceID, uuid.Nil.String())
	return cmp.Or(c.HealthPolicy.validate(), record.Validate())
}
