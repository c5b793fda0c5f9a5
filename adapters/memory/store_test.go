package memory_test

import (
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func TestStoreContract(t *testing.T) {
	porttest.TestStore(t, func(*testing.T) porttest.Database {
		store := memory.NewStore()
		return porttest.Database{Store: store, Peer: store.Peer(), Outsider: outsider{store}}
	})
}

type outsider struct{ store *memory.Store }

func (o outsider) InsertRow(id uuid.UUID, authority string) {
	o.store.SetRow(authority, &memory.Row{ID: id, Row: domain.Row{
		Status: domain.Alive, Nodes: 1, AvailableSlots: domain.UnlimitedSlots,
		Spec: domain.Spec{Hostname: "theirs", APIPort: 1, Protocol: domain.HTTP, FrontendMode: domain.WildcardMode},
	}})
}

func (o outsider) DeleteRow(authority string) { o.store.SetRow(authority, nil) }

func (o outsider) SetStatus(authority string, status domain.Status) {
	o.edit(authority, func(row *memory.Row) { row.Status = status })
}

func (o outsider) SetOccupiedSlots(authority string, slots int) {
	o.edit(authority, func(row *memory.Row) { row.OccupiedSlots = slots })
}

func (o outsider) AddFilter(authority string, filter domain.AppFilter) {
	o.edit(authority, func(row *memory.Row) { row.OtherFilters = append(slices.Clip(row.OtherFilters), filter) })
}

func (o outsider) edit(authority string, change func(*memory.Row)) {
	row, _ := o.store.Row(authority)
	change(&row)
	o.store.SetRow(authority, &row)
}
