package bunstore

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// storedSpec has the fields of [domain.Spec], in the same order. It is both the
// spec's columns in workers, and its JSON in a [workerDocument]. Reading, writing,
// the fingerprint and the check of Backend.AI's columns all follow from it.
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

// copyFields copies, by position, the fields that need no conversion.
func copyFields(to, from any) {
	target, source := reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem()
	for i := range source.NumField() {
		if field := source.Field(i); field.Type().AssignableTo(target.Field(i).Type()) {
			target.Field(i).Set(field)
		}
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
	return fmt.Sprintf("{%d,%d}", a[0], a[1]), nil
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
