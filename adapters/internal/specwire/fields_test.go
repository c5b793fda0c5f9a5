package specwire

import (
	"reflect"
	"testing"

	"github.com/appproxy-discovery/rollcall/domain"
)

// fill makes v differ from its zero value.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(1)
	case reflect.String:
		v.SetString("x")
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	default:
		fill(v.Field(0))
	}
}

func TestEachSpecFieldIsWrittenUnderTheDomainsNameForIt(t *testing.T) {
	for field := range reflect.TypeFor[domain.Spec]().Fields() {
		var zero, changed domain.Spec
		fill(reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index))
		var names []string
		for _, f := range Fields {
			if !reflect.DeepEqual(f.Write(&zero), f.Write(&changed)) {
				names = append(names, f.Name)
			}
		}
		if want := zero.Diff(changed); len(names) != 1 || !reflect.DeepEqual(names, want) {
			t.Errorf("Spec.%s is written as %v, want %v: give it one row in Fields", field.Name, names, want)
		}
	}
}
