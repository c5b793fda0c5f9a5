package announce

import (
	"math/rand/v2"
	"time"
)

// backoff yields jittered delays that double up to a limit.
type backoff struct{ longest, last time.Duration }

func newBackoff(longest time.Duration) *backoff {
	return &backoff{longest: min(longest, maxRetryDelay)}
}

func (b *backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.longest/16), b.longest)
	return b.last/2 + rand.N(b.last/2+1)
}

func (b *backoff) Reset() { b.last = 0 }
