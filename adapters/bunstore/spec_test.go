package bunstore

import (
	"reflect"
	"testing"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestStoredSpecHasEveryFieldOfASpec(t *testing.T) {
	namesOf := func(of reflect.Type) (names []string) {
		for field := range of.Fields() {
			names = append(names, field.Name)
		}
		return names
	}
	equal(t, "fields", namesOf(reflect.TypeFor[storedSpec]()), namesOf(reflect.TypeFor[domain.Spec]()))
}

// A fingerprint of another form would have every row of an upgraded database count as drifted.
func TestFingerprintKeepsItsForm(t *testing.T) {
	spec := instance("a").Spec
	spec.TLSAdvertised = true
	row := newWorkerRow(&domain.Worker{ID: uuid.Max}, &domain.Row{Status: domain.Alive, Nodes: 2, AvailableSlots: 96, Spec: spec})
	equal(t, "fingerprint", row.fingerprint(), uuid.Max.String()+"|ALIVE|2|96|a.example.org|10201|HTTP|PORT|{10205,10300}|||{INTERACTIVE,INFERENCE}||010")
}

func TestAnAddedFieldComesFromItsColumnOnlyIfItsKeyWasDropped(t *testing.T) {
	released := addedColumns
	t.Cleanup(func() { addedColumns = released })
	addedColumns = columnsOf[storedSpec]()[:1] // hostname stands for a new field

	for document, want := range map[string]string{
		`{"spec":{"host":"document"}}`: "document",
		`{"spec":{"host":""}}`:         "",
		`{"spec":{}}`:                  "column",
		`{"spec":{},"instances":[{"labels":{"host":"label"}}]}`: "column",
	} {
		w, err := decodeWorker("a", []byte(document), &storedSpec{Hostname: "column"})
		equal(t, "error", err, nil)
		equal(t, document, w.Spec.Hostname, want)
	}
}
