package etcd

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// progressID is the watch id of the answer to a request for progress.
	progressID = -1
	// progressRetry is the pause for a member that has yet to apply the latest revision.
	progressRetry = 10 * time.Millisecond
)

var _ ports.ReliableWatcher = (*Registry)(nil)

// CatchUp implements [ports.ReliableWatcher]. It asks the cluster for its revision, and
// then the watch's own stream, until that has come as far.
func (r *Registry) CatchUp(ctx context.Context) error {
	w := r.watching.Load()
	if w == nil {
		return errors.New("no watch is running")
	}
	latest, err := r.Read(ctx, []string{""})
	if err != nil {
		return err
	}
	answer := make(chan ports.Order, 1)
	for ask := time.After(0); ; {
		select {
		case <-ctx.Done():
			return explain(ctx, "ask the watch for its progress", ctx.Err())
		case <-ask:
			select {
			case w.progressWanted <- answer:
			case <-ctx.Done():
			}
		case reached := <-answer:
			if reached >= latest.Order {
				return nil
			}
			ask = time.After(progressRetry)
		}
	}
}

func (w *watch) requestProgress() {
	// Recv has the cause of a failure.
	_ = w.stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
}
