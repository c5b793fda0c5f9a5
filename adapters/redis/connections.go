package redis

import (
	"context"
	"strconv"
)

// Connections returns how many clients the fullest master has, and its maxclients. limit
// is zero if the server does not say.
func (r *Registry) Connections(ctx context.Context) (used, limit int, err error) {
	fullest, err := do(ctx, "count connections", func() (fullest [2]int, err error) {
		masters, err := r.client.masters(ctx)
		for _, master := range masters {
			info, err := master.Info(ctx, "clients").Result()
			if err != nil && !denied(err) {
				return fullest, err
			}
			used, _ := strconv.Atoi(infoField(info, "connected_clients"))
			limit, _ := strconv.Atoi(infoField(info, "maxclients"))
			if limit > 0 && used*fullest[1] >= fullest[0]*limit {
				fullest = [2]int{used, limit}
			}
		}
		return fullest, err
	})
	return fullest[0], fullest[1], err
}
