package discovery

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// sampledHosts bounds what it costs to ask whether most of the fleet is silent.
const sampledHosts = 32

// keepalives is, by instance id, the time left of those that were found. It is nil
// where none could be looked at, and claims are then ignored.
type keepalives map[string]time.Duration

func (k keepalives) of(id string, claim time.Duration) liveness.Keepalive {
	if k == nil {
		return liveness.Keepalive{}
	}
	left, present := k[id]
	return liveness.Keepalive{Claim: claim, Present: present, Left: left}
}

type (
	keepalivesChecked keepalives
	// peerLapse names an instance whose keepalive has lapsed in another, trusted backend.
	peerLapse string
)

// keepalives looks at those of the records that claim one, and of the other instances.
func (b *Backend) keepalives(ctx context.Context, records []ports.RawRecord, others []string) (keepalives, error) {
	ids := slices.Clip(others)
	for _, raw := range records {
		if raw.Keepalive > 0 {
			ids = append(ids, raw.InstanceID)
		}
	}
	reader, ok := b.registry.(ports.KeepaliveReader)
	if !ok || len(ids) == 0 {
		return nil, nil
	}
	found, err := reader.Keepalives(ctx, ids)
	switch {
	case errors.Is(err, domain.ErrForbidden):
		b.noteDenial.Do(func() {
			b.log.Warn("may not read keepalives, so a dead worker is LOST only after its TTL", "error", err)
		})
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read keepalives: %w", err)
	case found == nil:
		return keepalives{}, nil
	}
	return found, nil
}

// checkKeepalives returns the instances whose records must be read after all.
func (t *Tracker) checkKeepalives(ctx context.Context, ids []string) []string {
	found, _ := t.backend.keepalives(ctx, nil, ids) // the read meets a failure again, and reports it
	if len(found) > 0 {
		t.send(keepalivesChecked(found))
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, present := found[id]; return present })
}

func (t *Tracker) onKeepalivesChecked(found keepalivesChecked) {
	now := time.Now()
	for id, left := range found {
		e := t.entry(id)
		t.apply(e, e.KeptAlive(left, now))
	}
}

var hostSeed = maphash.MakeSeed()

func hostOf(spec *domain.Spec) uint32 {
	return uint32(maphash.String(hostSeed, domain.CanonicalHost(spec.Hostname)))
}

// sample returns, by id, the claims of one instance on each of some hosts; nil unless
// one of the suspects calls for that.
func (t *Tracker) sample(suspects map[*entry]uint64) map[string]time.Duration {
	claims, hosts := map[string]time.Duration{}, map[uint32]bool{}
	wanted := false
	for e := range suspects {
		wanted = wanted || e.AwaitsSample()
	}
	if !wanted {
		return nil
	}
	for id, e := range t.entries { // in random order
		if e.Claim() > 0 && e.Authority() != "" && !hosts[e.host] {
			if claims[id], hosts[e.host] = e.Claim(), true; len(claims) == sampledHosts {
				break
			}
		}
	}
	return claims
}

// takeSample tells the trust if most of the sampled hosts are silent.
func (b *Backend) takeSample(ctx context.Context, claims map[string]time.Duration) error {
	reader, ok := b.registry.(ports.KeepaliveReader)
	if !ok || len(claims) < 2 {
		return nil
	}
	found, err := reader.KeepalivesLeft(ctx, slices.Collect(maps.Keys(claims)))
	if err != nil {
		return fmt.Errorf("sample keepalives: %w", err)
	}
	var silence liveness.Silence
	for id, claim := range claims {
		left, present := found[id]
		silence.Add(liveness.Keepalive{Claim: claim, Present: present, Left: left}.Silent())
	}
	if silence.Together() {
		b.update(func(trust *liveness.Trust) {
			if time.Since(trust.SilentAt) > liveness.MaxSilence {
				b.log.Warn("most keepalives fell silent together; their workers keep their status for a while", "at_most", liveness.MaxSilence)
			}
			trust.SilentAt = time.Now()
		})
	}
	return nil
}

// shareLapse does not wait, since the peer may be sending to us.
func (t *Tracker) shareLapse(id string) {
	for _, peer := range t.peers {
		t.observers.Go(func() { peer.send(peerLapse(id)) })
	}
}

func (t *Tracker) onPeerLapse(id peerLapse) {
	e := t.entry(string(id))
	t.apply(e, e.LapsedElsewhere(t.backend.currentTrust(), time.Now()))
}
