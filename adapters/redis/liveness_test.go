package redis_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
)

func TestLivenessForgetsOnlyWhatIsStillOld(t *testing.T) {
	t.Parallel()
	server := redistest.StartWith(t, redistest.Options{Config: []string{
		"user liveness on >" + secret + " ~proxy-worker.last_seen +select +hgetall +time +eval +hget +hdel",
	}})
	liveness, err := redis.NewLiveness(as("redis://"+server.Addr(), "liveness"))
	must(t, err)
	defer liveness.Close()
	if ages, err := liveness.Ages(t.Context()); err != nil || len(ages) != 0 {
		t.Fatalf("Ages of no table = %v, %v", ages, err)
	}

	now := float64(time.Now().UnixMicro()) / 1e6
	server.Do("HSET", "proxy-worker.last_seen", "old", now-7200, "kept", now-7200, "fresh", now, "ahead", now+7200, "junk", "x")
	server.Do("MOVE", "proxy-worker.last_seen", 2)
	must(t, liveness.Forget(t.Context(), []string{"old", "fresh", "ahead", "junk", "unknown"}, time.Hour))

	ages, err := liveness.Ages(t.Context())
	must(t, err)
	if got, want := slices.Sorted(maps.Keys(ages)), []string{"ahead", "fresh", "kept"}; !slices.Equal(got, want) {
		t.Errorf("entries = %v, want %v", got, want)
	}
	if ages["ahead"] != 0 || ages["fresh"].Round(time.Hour) != 0 || ages["kept"].Round(time.Hour) != 2*time.Hour {
		t.Errorf("ages = %v", ages)
	}
}
