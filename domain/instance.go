package domain

import (
	"maps"
	"strings"
	"time"
)

// DirectBackend is the Backend of every directly registered instance.
const DirectBackend = "direct"

const addressPrefix = "address:"

// InstanceIDOfAddress names a direct instance that sent no id of its own.
// Unlike a real id, such a name passes from one process to the next.
func InstanceIDOfAddress(address string) string { return addressPrefix + address }

func namedByAddress(instanceID string) bool { return strings.HasPrefix(instanceID, addressPrefix) }

// Instance is a live process, as one backend vouches for it.
type Instance struct {
	Record
	Source Source
	// Backend names the registry that holds the record, or is [DirectBackend].
	Backend string
	// FirstSeenAt and LastSeenAt are never on the worker's clock. LastSeenAt is
	// saved in batches, so it lags by some seconds.
	FirstSeenAt time.Time
	LastSeenAt  time.Time
}

// InstanceRef names one instance in one backend.
type InstanceRef struct {
	Authority  string
	Backend    string
	InstanceID string
}

// Ref returns the instance's name.
func (i Instance) Ref() InstanceRef {
	return InstanceRef{Authority: i.Authority, Backend: i.Backend, InstanceID: i.InstanceID}
}

// saysTheSame ignores the times at which we saw the two.
func (i Instance) saysTheSame(other Instance) bool {
	return i.Ref() == other.Ref() &&
		i.Version == other.Version &&
		i.PrometheusAddress == other.PrometheusAddress &&
		maps.Equal(i.Labels, other.Labels) &&
		len(i.Spec.Diff(other.Spec)) == 0
}
