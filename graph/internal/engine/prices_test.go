package engine

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/graph/internal/generated"
)

func TestEveryListAndEveryReadHasAPrice(t *testing.T) {
	inMemory := map[string]bool{"Query.discoveryStatus": true, "Query.rejectedRecords": true, "Query.viewer": true}
	unused := maps.Clone(prices)
	for _, object := range schemaWithoutDefer().Types {
		if object.IsInputType() || object.Name == "Mutation" || object.Name == "Subscription" {
			continue
		}
		for _, field := range object.Fields {
			name := object.Name + "." + field.Name
			delete(unused, name)
			if field.Type.Elem != nil && field.Arguments.ForName("limit") == nil && prices[name].items == 0 {
				t.Errorf("%s is a list: give it items in prices", name)
			}
			if hasResolver(object.Name, field.Name) && !inMemory[name] && prices[name].read == 0 {
				t.Errorf("%s has a resolver: give it a read in prices, or list it here if it reads no database", name)
			}
		}
	}
	for name := range unused {
		t.Errorf("%s has a price, but is not in the schema", name)
	}
}

func hasResolver(object, field string) bool {
	resolvers, found := reflect.TypeFor[generated.ResolverRoot]().MethodByName(object)
	if !found {
		return false
	}
	for method := range resolvers.Type.Out(0).Methods() {
		if strings.EqualFold(method.Name, field) {
			return true
		}
	}
	return false
}
