package pace

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsThatArriveDuringARequestShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches [][]string
		b := Batcher[string, string]{
			Key: func(in string) string { return in[:1] },
			Do: func(_ context.Context, inputs []string) (answers []string, _ error) {
				batches = append(batches, inputs)
				time.Sleep(time.Second)
				for _, in := range inputs {
					answers = append(answers, strings.ToUpper(in))
				}
				return answers, nil
			},
		}
		impatient, leave := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for _, in := range []string{"a1", "b1", "gone", "b2", "c1"} {
			callers.Go(func() {
				if in == "gone" {
					_, _ = b.Call(impatient, in)
				} else if out, err := b.Call(t.Context(), in); err != nil || out != strings.ToUpper(in) {
					t.Errorf("Call(%q) = %q, %v", in, out, err)
				}
			})
			synctest.Wait()
		}
		leave()
		callers.Wait()
		if want := [][]string{{"a1"}, {"b1", "c1"}, {"b2"}}; !reflect.DeepEqual(batches, want) {
			t.Errorf("batches = %v, want %v", batches, want)
		}
	})
}

func TestARequestEndsWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, ended := time.Now(), make(chan time.Duration, 2)
		b := Batcher[int, int]{Do: func(ctx context.Context, _ []int) ([]int, error) {
			<-ctx.Done()
			ended <- time.Since(start)
			return nil, ctx.Err()
		}}
		for _, patience := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if _, err := b.Call(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Call() = %v, want its own deadline", err)
				}
			}()
			synctest.Wait()
		}
		if first, second := <-ended, <-ended; first != time.Second || second != 3*time.Second {
			t.Errorf("the requests ended after %v and %v, want 1s and 3s", first, second)
		}
		synctest.Wait()
	})
}
