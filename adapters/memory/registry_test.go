package memory_test

import (
	"errors"
	"path"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func TestRegistryContract(t *testing.T) {
	groups := map[string]*memory.Registry{}
	var latest *memory.Registry // each case breaks only the group that it opened last
	porttest.Registry(t, porttest.RegistryServer{
		Open: func(_ *testing.T, group string) (ports.Registry, ports.Announcer) {
			if groups[group] == nil {
				groups[group] = memory.NewRegistry(domain.SourceRedis)
			}
			latest = groups[group]
			return latest, latest
		},
		Litter: func(key string) error {
			latest.Put(memory.Entry{Record: domain.Record{InstanceID: path.Base(key)}})
			return nil
		},
		Remove: func(key string) error { latest.Delete(path.Base(key)); return nil },
		Flush:  func() error { latest.Flush(); return nil },
		Stop:   func() { latest.Fail(errors.New("connection refused")) },
		Start:  func() { latest.Fail(nil) },
	})
}
