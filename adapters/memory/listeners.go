package memory

import (
	"context"
	"sync"
)

// listeners fans signals out. One that falls far behind loses some, as it would
// on a real connection.
type listeners[T any] struct {
	mu    sync.Mutex // guards boxes
	boxes map[chan T]struct{}
}

func (l *listeners[T]) send(signal T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for box := range l.boxes {
		select {
		case box <- signal:
		default:
		}
	}
}

// listen calls ready once no signal can be missed, and then heard for each, until
// one of them fails or ctx ends.
func (l *listeners[T]) listen(ctx context.Context, ready func() error, heard func(T) error) error {
	box := make(chan T, 4096)
	l.mu.Lock()
	if l.boxes == nil {
		l.boxes = map[chan T]struct{}{}
	}
	l.boxes[box] = struct{}{}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.boxes, box)
	}()

	err := ready()
	for err == nil {
		select {
		case signal := <-box:
			err = heard(signal)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}
