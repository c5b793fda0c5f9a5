package redis

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/domain"
)

// markerNames is enough for some name to fall in a shard that has a single slot.
const markerNames = 1 << 18

// Probe identifies the registry by each shard's marker, which a flush deletes, and its
// server's run id, which a restart or a failover changes.
func (r *Registry) Probe(ctx context.Context) (domain.RegistryIdentity, error) {
	return do(ctx, "probe", func() (domain.RegistryIdentity, error) {
		masters, err := r.client.masters(ctx)
		if err != nil {
			return domain.RegistryIdentity{}, err
		}
		var probes errgroup.Group
		shards := make([]shard, len(masters))
		for i, master := range masters {
			probes.Go(func() (err error) {
				shards[i], err = r.probeShard(ctx, master)
				return err
			})
		}
		if err := probes.Wait(); err != nil {
			return domain.RegistryIdentity{}, err
		}
		var identity domain.RegistryIdentity
		names := make([]string, len(shards))
		for i, s := range shards {
			names[i] = s.marker + " " + s.runID + " 0" // as release 1 names a shard that has evicted nothing
			identity.Evictions += s.evictions
		}
		slices.Sort(names) // coordinators may know the masters by other addresses
		sum := sha256.Sum256([]byte(strings.Join(names, "\n")))
		identity.Name = hex.EncodeToString(sum[:16])
		return identity, nil
	})
}

// shard is what a probe showed of one master.
type shard struct {
	marker, runID string
	evictions     int64
	evictedAt     time.Time
}

// evictingFor is how long after an eviction a missing marker is taken to have been
// evicted too, and is put back as it was.
const evictingFor = 2 * time.Second

func (r *Registry) probeShard(ctx context.Context, master *goredis.Client) (none shard, err error) {
	key, err := r.markerOf(ctx, master)
	if err != nil {
		return none, err
	}
	stored, _ := r.shards.Load(key)
	last, _ := stored.(shard)
	value := rand.Text()
	if time.Since(last.evictedAt) < evictingFor {
		value = last.marker
	}
	pipe := master.Pipeline()
	// Redis refuses this whenever it would refuse a heartbeat, yet while the
	// marker is there it writes and replicates nothing.
	set := pipe.Do(ctx, "SET", key, value, "NX")
	marker := pipe.Get(ctx, key)
	server, stats := pipe.Info(ctx, "server"), pipe.Info(ctx, "stats")
	_, _ = pipe.Exec(ctx) // each command has its own error
	_, cluster := r.client.UniversalClient.(*goredis.ClusterClient)
	switch {
	case server.Err() != nil && !denied(server.Err()):
		return none, server.Err()
	case !cluster && strings.Contains(server.Val(), "_mode:cluster"):
		return none, errors.New("the server is one node of a cluster, so the URL needs redis+cluster://")
	case set.Err() != nil && !errors.Is(set.Err(), goredis.Nil):
		return none, set.Err()
	case errors.Is(marker.Err(), goredis.Nil):
		return none, errors.New("the marker was lost as soon as it was set")
	case marker.Err() != nil:
		return none, marker.Err()
	case stats.Err() != nil && !denied(stats.Err()):
		return none, stats.Err()
	case server.Err() != nil:
		r.noteINFO.Do(func() {
			r.log.Warn("cannot tell a Redis failover or eviction from lost workers: allow the INFO command",
				"backend", r.Address(), "error", server.Err())
		})
	}
	now := shard{marker: marker.Val(), runID: infoField(server.Val(), "run_id"), evictedAt: last.evictedAt}
	if now.evictions, _ = strconv.ParseInt(infoField(stats.Val(), "evicted_keys"), 10, 64); now.evictions > last.evictions {
		now.evictedAt = time.Now()
	}
	r.shards.Store(key, now)
	return now, nil
}

// markerOf returns the first of the marker's names that lies in the master's shard.
func (r *Registry) markerOf(ctx context.Context, master *goredis.Client) (string, error) {
	for n := range markerNames {
		if key := r.layout.marker(n); r.client.owns(ctx, master, key) {
			return key, nil
		}
	}
	return "", fmt.Errorf("%s no longer serves a slot", master.Options().Addr)
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	field, _, _ := strings.Cut(rest, "\r")
	return field
}

// isReply reports whether Redis itself gave err, so that the connection still works.
func isReply(err error) bool {
	_, ok := errors.AsType[goredis.Error](err)
	return ok
}

// denied reports whether an ACL forbids a command, or the operator has renamed it.
func denied(err error) bool {
	return goredis.HasErrorPrefix(err, "NOPERM") || goredis.HasErrorPrefix(err, "unknown command")
}
