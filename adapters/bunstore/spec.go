package bunstore

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun/schema"

	"github.com/appproxy-discovery/rollcall/domain"
)

// storedSpec has the fields of [domain.Spec], in the same order. It is both the
// spec's columns in workers, and its JSON in a [workerDocument]. Reading, writing,
// the fingerprint and the check of Backend.AI's columns all follow from it.
//
// Tag a new field added:"", and give its key no omitempty. An older coordinator
// drops the key when it rewrites a worker, and the column then stands in for it.
type storedSpec struct {
	Hostname            string              `json:"host"`
	APIPort             int                 `json:"api"`
	Protocol            domain.Protocol     `json:"protocol" bun:",type:proxyprotocol"`
	FrontendMode        domain.FrontendMode `json:"mode" bun:",type:frontendmode"`
	TLSListen           bool                `json:"tls_listen,omitempty"`
	TLSAdvertised       bool                `json:"tls_advertised,omitempty"`
	PortRange           portArray           `json:"ports,omitzero" bun:",type:_int4"`
	WildcardDomain      string              `json:"domain,omitempty" bun:",nullzero"`
	WildcardTrafficPort int                 `json:"domain_port,omitempty" bun:",nullzero"`
	AcceptedTraffics    trafficArray        `json:"traffics,omitempty" bun:",type:_appmode"`
	FilteredAppsOnly    bool                `json:"filtered_only,omitempty"`
	AppFilters          [][2]string         `json:"filters,omitempty" bun:"-"`
	TraefikMarkerPath   string              `json:"marker,omitempty" bun:"traefik_last_used_marker_path,nullzero"`
}

func newStoredSpec(spec *domain.Spec) (s storedSpec) {
	copyFields(&s, spec)
	s.PortRange = portArray{spec.PortRange.Start, spec.PortRange.End}
	for _, filter := range spec.AppFilters {
		s.AppFilters = append(s.AppFilters, [2]string{filter.Key, filter.Value})
	}
	return s
}

func (s *storedSpec) spec() (spec domain.Spec) {
	copyFields(&spec, s)
	spec.PortRange = domain.PortRange{Start: s.PortRange[0], End: s.PortRange[1]}
	for _, filter := range s.AppFilters {
		spec.AppFilters = append(spec.AppFilters, domain.AppFilter{Key: filter[0], Value: filter[1]})
	}
	return spec
}

var addedColumns = slices.DeleteFunc(slices.Clone(columnsOf[storedSpec]()), func(column *schema.Field) bool {
	_, added := column.StructField.Tag.Lookup("added")
	return !added
})

// completed takes from row each added field whose key the document lacks.
func (s *storedSpec) completed(document []byte, row *storedSpec) *storedSpec {
	for _, column := range addedColumns {
		head, _, _ := bytes.Cut(document, []byte(`,"instances":`)) // a label may have the same key
		if !bytes.Contains(head, []byte(`"`+column.StructField.Tag.Get("json")+`":`)) {
			column.Value(reflect.ValueOf(s).Elem()).Set(column.Value(reflect.ValueOf(row).Elem()))
		}
	}
	return s
}

// plainFields are the positions of the fields that need no conversion.
var plainFields = func() (positions []int) {
	for field := range reflect.TypeFor[domain.Spec]().Fields() {
		if field.Type.AssignableTo(reflect.TypeFor[storedSpec]().FieldByIndex(field.Index).Type) {
			positions = append(positions, field.Index[0])
		}
	}
	return positions
}()

func copyFields(to, from any) {
	target, source := reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem()
	for _, i := range plainFields {
		target.Field(i).Set(source.Field(i))
	}
}

// Arrays travel as text, such as {1,2}, which is also how SQLite stores them. Bun's
// arrays are for PostgreSQL alone, and fail on the odd values that others may write.

func arrayElements(value any) ([]string, error) {
	var text sql.NullString
	err := text.Scan(value)
	return strings.FieldsFunc(text.String, func(r rune) bool { return r == '{' || r == '}' || r == ',' }), err
}

type portArray [2]int

func (a portArray) Value() (driver.Value, error) {
	if a == (portArray{}) {
		return nil, nil
	}
	return "{" + strconv.Itoa(a[0]) + "," + strconv.Itoa(a[1]) + "}", nil
}

// Scan gives no range unless the array is two numbers.
func (a *portArray) Scan(value any) error {
	*a = portArray{}
	elements, err := arrayElements(value)
	if len(elements) == 2 {
		start, startErr := strconv.Atoi(elements[0])
		end, endErr := strconv.Atoi(elements[1])
		if startErr == nil && endErr == nil {
			*a = portArray{start, end}
		}
	}
	return err
}

type trafficArray []domain.TrafficKind

func (a trafficArray) Value() (driver.Value, error) {
	return "{" + strings.Join(storableOnly(a), ",") + "}", nil
}

func (a *trafficArray) Scan(value any) error {
	*a = nil
	elements, err := arrayElements(value)
	for _, element := range elements {
		if element != "NULL" {
			*a = append(*a, domain.TrafficKind(element))
		}
	}
	return err
}
