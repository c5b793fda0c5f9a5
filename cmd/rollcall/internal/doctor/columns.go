package doctor

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// changedColumns lists what [domain.Row.Diff] names, with the values.
func changedColumns(from, to domain.Row) []column {
	columns := []column{}
	before := map[string]any{"status": from.Status, "nodes": from.Nodes, "available_slots": from.AvailableSlots}
	after := map[string]any{"status": to.Status, "nodes": to.Nodes, "available_slots": to.AvailableSlots}
	for field, value := range reflect.ValueOf(from.Spec).Fields() {
		name := field.Tag.Get("name")
		before[name], after[name] = cell(value), cell(reflect.ValueOf(to.Spec).FieldByIndex(field.Index))
	}
	for _, name := range from.Diff(to) {
		columns = append(columns, column{name, fmt.Sprint(before[name]), fmt.Sprint(after[name])})
	}
	return columns
}

// cell shows a field of a spec. NULL is empty.
func cell(field reflect.Value) string {
	if field.IsZero() && field.Kind() != reflect.Bool {
		return ""
	}
	switch value := field.Interface().(type) {
	case domain.PortRange:
		return fmt.Sprintf("%d-%d", value.Start, value.End)
	case domain.AppFilter:
		return value.Key + "=" + value.Value
	}
	if field.Kind() != reflect.Slice {
		return fmt.Sprint(field)
	}
	var items []string
	for _, item := range field.Seq2() {
		items = append(items, cell(item))
	}
	return strings.Join(items, ",")
}
