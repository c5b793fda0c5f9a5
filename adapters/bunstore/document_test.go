package bunstore

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// keysOf lists the JSON keys of a type, at every depth.
func keysOf(prefix string, of reflect.Type) (keys []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keysOf(prefix, of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if _, inColumn := field.Tag.Lookup("added"); !inColumn {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				keys = append(append(keys, prefix+key), keysOf(prefix+key+".", field.Type)...)
			}
		}
	default:
	}
	return keys
}

func TestTheWorkerDocumentHasOnlyKeysThatRelease1Keeps(t *testing.T) {
	const spec = "host api protocol mode tls_listen tls_advertised ports domain domain_port traffics filtered_only filters marker"
	var want []string
	for prefix, keys := range map[string]string{
		"":                "id status reason changed spec nodes sources instances seen cordon mirrored retired departed created updated",
		"spec.":           spec,
		"instances.":      "id source backend version metrics labels spec registered first seen",
		"instances.spec.": spec,
		"cordon.":         "reason at expires",
	} {
		for key := range strings.FieldsSeq(keys) {
			want = append(want, prefix+key)
		}
	}
	got := keysOf("", reflect.TypeFor[workerDocument]())
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("keys (-release 1 +now); put a new fact in a new table or a nullable column:\n%s", diff)
	}
}
