package engine

import (
	"io"

	"github.com/99designs/gqlgen/graphql"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

// pairsPerValue of them are written in the time that gqlgen takes for one value.
const pairsPerValue = 8

// pairs writes a list of keys and values straight into the answer. A page can have
// 256,000 of them, and gqlgen would start a goroutine and keep an object for each.
type pairs struct {
	typeName string
	length   int
	at       func(int) (key, value string)
	selected []graphql.CollectedField
	yield    func()
}

func pairsOf(result any, selected []graphql.CollectedField, yield func()) (*pairs, bool) {
	switch list := result.(type) {
	case []domain.AppFilter:
		return &pairs{"AppFilter", len(list), func(i int) (string, string) { return list[i].Key, list[i].Value }, selected, yield}, onlyKeyAndValue(selected)
	case []model.WorkerLabel:
		return &pairs{"WorkerLabel", len(list), func(i int) (string, string) { return list[i].Key, list[i].Value }, selected, yield}, onlyKeyAndValue(selected)
	}
	return nil, false
}

func onlyKeyAndValue(selected []graphql.CollectedField) bool {
	for _, field := range selected {
		if field.Name != "key" && field.Name != "value" && field.Name != "__typename" {
			return false
		}
	}
	return true
}

func (p *pairs) text(item int, field *graphql.CollectedField) string {
	switch key, value := p.at(item); field.Name {
	case "key":
		return key
	case "value":
		return value
	}
	return p.typeName
}

func (p *pairs) textBytes() (size int) {
	for item := range p.length {
		for i := range p.selected {
			size += quotedBytes(p.text(item, &p.selected[i]))
		}
	}
	return size
}

func (p *pairs) MarshalGQL(w io.Writer) {
	write := func(text string) { _, _ = io.WriteString(w, text) } // w is a buffer
	p.yield()
	write("[")
	for item := range p.length {
		if item > 0 {
			write(",")
		}
		write("{")
		for i := range p.selected {
			if i > 0 {
				write(",")
			}
			graphql.MarshalString(p.selected[i].Alias).MarshalGQL(w)
			write(":")
			graphql.MarshalString(p.text(item, &p.selected[i])).MarshalGQL(w)
		}
		write("}")
	}
	write("]")
}
