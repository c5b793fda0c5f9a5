package engine

import (
	"context"
	"reflect"

	"github.com/99designs/gqlgen/graphql"
)

const (
	// scalarBytes is the longest time, number or enum value.
	scalarBytes = 32
	// yieldEvery plain fields take about a tenth of a millisecond.
	yieldEvery = 64
)

// meterField charges each field's result before gqlgen goes into it. After a refusal
// every field is null and adds no error, so the rest of the operation costs little.
func meterField(ctx context.Context, resolve graphql.Resolver) (any, error) {
	field := graphql.GetFieldContext(ctx)
	if field.Object == "Subscription" {
		return subscribeOnce(ctx, resolve)
	}
	m := meterOf(ctx)
	result, err := m.resolve(ctx, field, resolve)
	switch {
	case err != nil && m.errors.Add(1) <= maxErrors:
		return nil, err
	case err != nil || m.err() != nil:
		return graphql.Null, nil
	}
	var values, size int
	if len(field.Field.Selections) == 0 {
		values, size = measureScalars(result)
	} else {
		selected := graphql.CollectFields(graphql.GetOperationContext(ctx), field.Field.Selections, nil)
		items := lengthOf(result)
		values, size = items*(1+len(selected)), items*keyBytes(selected)+len("null")
		if list := rowsOf(result, selected, m.yield); list != nil {
			result, values, size = list, items/rowsPerValue, size+list.valueBytes()
		}
	}
	if !m.spend(ctx, values, size) {
		return graphql.Null, nil
	}
	return result, nil
}

func (m *meter) resolve(ctx context.Context, field *graphql.FieldContext, resolve graphql.Resolver) (any, error) {
	if field.IsResolver {
		m.resolvers <- struct{}{}
		defer func() { <-m.resolvers }()
	}
	if field.IsResolver || m.fields.Add(1)%yieldEvery == 0 {
		m.yield()
	}
	if err := ctx.Err(); err != nil {
		m.refuse(err)
	}
	if err := m.err(); err != nil {
		return graphql.Null, nil //nolint:nilerr // it is reported once, in place of the answer
	}
	return resolve(ctx)
}

// lengthOf is 1 for anything but a list.
func lengthOf(result any) int {
	if value := reflect.ValueOf(result); value.Kind() == reflect.Slice {
		return value.Len()
	}
	return 1
}

// keyBytes is the size of an object without the values that pass through [meterField].
func keyBytes(fields []graphql.CollectedField) int {
	size := len("{},")
	for _, field := range fields {
		if size += len(field.Alias) + len(`"":,`); field.Name == "__typename" {
			size += scalarBytes
		}
	}
	return size
}

// measureScalars leaves out the one value that the field's object has paid for.
func measureScalars(result any) (values, size int) {
	switch result := result.(type) {
	case string:
		return 0, quotedBytes(result)
	case *string:
		if result != nil {
			return 0, quotedBytes(*result)
		}
	case []string:
		for _, text := range result {
			size += quotedBytes(text) + len(",")
		}
		return len(result), size + len("[]")
	}
	items := max(lengthOf(result), 1)
	return items - 1, items * scalarBytes
}

// quotedBytes is at least the size of text in JSON.
func quotedBytes(text string) int {
	size := len(text) + len(`""`)
	for i := range len(text) {
		if c := text[i]; c < ' ' {
			size += len(`u0000`)
		} else if c == '"' || c == '\\' {
			size++
		}
	}
	return size
}
