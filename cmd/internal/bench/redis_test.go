package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/ports"
)

const pipelineSize = 1000

type redisStore struct {
	*redistest.Server
	t        testing.TB
	client   *goredis.Client
	template template
}

func startRedis(t testing.TB) store {
	s := &redisStore{Server: redistest.Start(t), t: t}
	s.client = s.Client()
	must(t, s.announcer(fleetGroup).Announce(t.Context(), recordOf(0), longTTL))
	fields, err := s.client.HGetAll(t.Context(), redisKey(fleetGroup, 0)).Result()
	must(t, err)
	for name, value := range fields {
		s.template = append(s.template, name, value)
	}
	return s
}

func redisKey(group string, n int) string { return "service_discovery." + group + "." + instanceOf(n) }

func (s *redisStore) announcer(group string) ports.Announcer {
	announcer, err := redis.NewAnnouncer(s.URL(), group, nil)
	must(s.t, err)
	s.t.Cleanup(func() { announcer.Close() })
	return announcer
}

func (s *redisStore) pipelined(queue func(context.Context, goredis.Pipeliner)) {
	pipe := s.client.Pipeline()
	queue(s.t.Context(), pipe)
	_, err := pipe.Exec(s.t.Context())
	must(s.t, err)
}

func (s *redisStore) load(from, to int) {
	for ; from < to; from += pipelineSize {
		s.pipelined(func(ctx context.Context, pipe goredis.Pipeliner) {
			for n := from; n < min(from+pipelineSize, to); n++ {
				pipe.HSet(ctx, redisKey(fleetGroup, n), s.template.of(n))
				pipe.PExpire(ctx, redisKey(fleetGroup, n), longTTL)
			}
		})
	}
}

// clutter adds keys that are none of our business.
func (s *redisStore) clutter(keys int) {
	for from := 0; from < keys; from += pipelineSize {
		s.pipelined(func(ctx context.Context, pipe goredis.Pipeliner) {
			for n := from; n < from+pipelineSize; n++ {
				pipe.Set(ctx, fmt.Sprint("session.", n), "x", longTTL)
			}
		})
	}
}

func (s *redisStore) beat(n int) {
	s.pipelined(func(ctx context.Context, pipe goredis.Pipeliner) {
		pipe.HSet(ctx, redisKey(fleetGroup, n), "health_status", `{"registration_time":1,"last_heartbeat":`+epochSeconds()+`}`)
		pipe.PExpire(ctx, redisKey(fleetGroup, n), longTTL)
	})
}

func (s *redisStore) keys() (keys []string) {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		page, next, err := s.client.Scan(s.t.Context(), cursor, "service_discovery."+fleetGroup+".*", 4000).Result()
		must(s.t, err)
		keys, cursor = append(keys, page...), next
	}
	return keys
}

func (s *redisStore) readAll() int {
	keys := s.keys()
	for batch := range slices.Chunk(keys, pipelineSize) {
		s.pipelined(func(ctx context.Context, pipe goredis.Pipeliner) {
			for _, key := range batch {
				pipe.HGetAll(ctx, key)
			}
		})
	}
	return len(keys)
}

// floorChannel is where our announcer, too, gives notice of the floor's group.
const floorChannel = "rollcall." + floorGroup + ".hints.0"

func (s *redisStore) join(n int) {
	s.pipelined(func(ctx context.Context, pipe goredis.Pipeliner) {
		pipe.HSet(ctx, redisKey(floorGroup, n), []string(s.template))
		pipe.PExpire(ctx, redisKey(floorGroup, n), longTTL)
		pipe.Publish(ctx, floorChannel, n)
	})
}

func (s *redisStore) leave(n int) {
	s.pipelined(func(ctx context.Context, pipe goredis.Pipeliner) {
		pipe.Del(ctx, redisKey(floorGroup, n))
		pipe.Publish(ctx, floorChannel, n)
	})
}

func (s *redisStore) watchFloor(ctx context.Context, noticed func()) {
	subscription := s.client.Subscribe(ctx, floorChannel)
	context.AfterFunc(ctx, func() { subscription.Close() })
	_, err := subscription.Receive(ctx)
	must(s.t, err)
	go func() {
		for {
			if _, err := subscription.ReceiveMessage(ctx); err != nil {
				return
			}
			noticed()
		}
	}()
}
