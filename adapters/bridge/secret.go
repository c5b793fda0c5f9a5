package bridge

import (
	"crypto/subtle"
	"net/http"
	"sync"

	"github.com/appproxy-discovery/rollcall/adapters/access"
)

// secrets differ between a change of the secret and the worker's next restart.
type secrets struct {
	mu sync.Mutex // guards the rest, and orders the changes of the guard's keys
	// latest is what we show to coordinators, and workers is what the worker shows to us.
	latest, workers string
}

// SetSecret replaces the secret for coordinators and for the guard. A stock worker reads its
// own only at start, so the guard also takes the old one until the worker has shown the new.
// After an error, which is a [*domain.FieldError], nothing has changed.
func (b *Bridge) SetSecret(secret string) error {
	b.secrets.mu.Lock()
	defer b.secrets.mu.Unlock()
	if secret == "" {
		return b.config.Guard.SetKeys(access.Keys{}) // which a guard that has a secret refuses
	}
	if err := b.config.Guard.SetKeys(access.Keys{Secrets: []string{secret, b.secrets.workers}}); err != nil {
		return err
	}
	b.secrets.latest = secret
	for _, coordinator := range b.coordinators {
		coordinator.SetSecret(secret)
	}
	return nil
}

// noteSecret withdraws the old secret if the request shows the new one.
func (b *Bridge) noteSecret(r *http.Request) {
	b.secrets.mu.Lock()
	defer b.secrets.mu.Unlock()
	if s := &b.secrets; s.workers != s.latest && subtle.ConstantTimeCompare([]byte(access.Token(r.Header)), []byte(s.latest)) == 1 {
		s.workers = s.latest
		_ = b.config.Guard.SetKeys(access.Keys{Secrets: []string{s.latest}}) // it has taken this secret before
	}
}
