package engine

import (
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

// price is the most that a field is expected to cost, in the work of one plain value.
// It decides only an operation's lane: the [meter] counts what the operation does cost.
type price struct {
	// items is the length of a list. A field with a limit argument has its page's instead.
	items int
	// read is the cost of reading one item from the database; zero if it is in memory.
	read int
}

// prices has every field that is a list, is paged or reads the database.
var prices = map[string]price{
	"Query.fleetCapacity":   kinds,
	"Query.unservedWithout": kinds,
	"Query.node":            {read: workerRead},
	"Query.rejectedRecords": thePage,
	"Query.worker":          {read: workerRead},
	"Query.workers":         {read: workerRead},
	"Query.workerHistory":   {read: eventRead},

	"WorkerAppConnection.nodes":   thePage,
	"WorkerConnection.edges":      thePage,
	"WorkerConnection.nodes":      thePage,
	"WorkerEventConnection.edges": thePage,
	"WorkerEventConnection.nodes": thePage,

	"Worker.acceptedTraffics": {items: 2},
	"Worker.appFilters":       {items: domain.MaxAppFilters},
	"Worker.apps":             {read: eventRead},
	"Worker.availability":     {read: domain.MaxPageSize * eventRead},
	"Worker.disagreements":    specFields,
	"Worker.discoverySources": {items: 3},
	"Worker.history":          {read: eventRead},
	"Worker.instances":        {items: 4},
	"Worker.labels":           {items: domain.MaxLabels},
	"Worker.warnings":         {items: 4, read: 5},

	"BulkWorkersPayload.changed":             {items: application.MaxBulk},
	"BulkWorkersPayload.kept":                {items: application.MaxBulk},
	"WorkerApp.sessionIds":                   {items: 4},
	"WorkerAvailability.periods":             {items: domain.MaxPageSize},
	"WorkerEvent.changedFields":              specFields,
	"WorkerInstance.differingFields":         specFields,
	"WorkerInstance.labels":                  {items: domain.MaxLabels},
	"WorkerSpecChangedPayload.changedFields": specFields,
	"WorkerWarning.subjects":                 specFields,

	"DiscoveryStatus.backends":        {items: 8},
	"DiscoveryStatus.bareRecords":     {items: domain.MaxListedRecords},
	"DiscoveryStatus.heldAuthorities": {items: domain.MaxListedRecords},
	"DiscoveryStatus.rejectedRecords": {items: domain.MaxListedRecords},
	"DiscoveryStatus.webhookErrors":   {items: 8},

	// Introspection has the mean lengths, since the schema is known.
	"__Directive.args":      {items: 1},
	"__Directive.locations": {items: 4},
	"__Field.args":          {items: 1},
	"__Schema.directives":   {items: 8},
	"__Schema.types":        {items: 80},
	"__Type.enumValues":     {items: 2},
	"__Type.fields":         {items: 5},
	"__Type.inputFields":    {items: 1},
	"__Type.interfaces":     {items: 1},
	"__Type.possibleTypes":  {items: 1},
}

const (
	// workerRead allows for a record of the largest size.
	workerRead = 200
	eventRead  = 4
	// query is the cost of a field of Query that reads, which may scan a table.
	query = 5000
	// aliasBytes of a field's name in the answer cost as much as a value.
	aliasBytes = 32
)

var (
	// thePage is a list whose length is in the price of its parent.
	thePage    = price{items: 1}
	kinds      = price{items: 16, read: 1}
	specFields = price{items: 16}
)

// estimate is the price of an operation, or of one event of a subscription.
type estimate struct {
	// values is a float, since nested lists multiply.
	values float64
	reads  bool
}

// estimateOf takes selections that have been validated.
func estimateOf(set ast.SelectionSet, variables map[string]any) (total estimate) {
	for _, selection := range set {
		var part estimate
		switch s := selection.(type) {
		case *ast.Field:
			part = estimateField(s, variables)
		case *ast.InlineFragment:
			part = estimateOf(s.SelectionSet, variables)
		case *ast.FragmentSpread:
			part = estimateOf(s.Definition.SelectionSet, variables)
		}
		total = estimate{total.values + part.values, total.reads || part.reads}
	}
	return total
}

func estimateField(field *ast.Field, variables map[string]any) estimate {
	price := prices[field.ObjectDefinition.Name+"."+field.Name]
	items := max(price.items, pageSize(field, variables))
	each := estimateOf(field.SelectionSet, variables)
	values := float64(len(field.Alias)/aliasBytes) + float64(items)*(1+float64(price.read)+each.values)
	if field.ObjectDefinition.Name == "Query" && price.read > 0 {
		values += query
	}
	return estimate{values, each.reads || price.read > 0}
}
