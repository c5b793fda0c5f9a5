package resolver

import (
	"cmp"
	"fmt"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

// pageArguments are those that every connection takes.
type pageArguments struct {
	first, last, limit, offset *int
	after, before              string
}

// span is the part of a list that was asked for.
type span struct {
	size, offset  int
	after, before string
	fromEnd       bool
}

func (a pageArguments) span() (span, error) {
	byCursor := a.first != nil || a.last != nil || a.after != "" || a.before != ""
	switch {
	case byCursor && (a.limit != nil || a.offset != nil):
		return span{}, &domain.FieldError{Field: "limit and offset", Problem: "cannot be mixed with first, last, after or before", Fix: "page by cursor or by offset"}
	case a.first != nil && a.last != nil:
		return span{}, &domain.FieldError{Field: "last", Problem: "cannot be mixed with first", Fix: "use one of them"}
	case given(a.offset) < 0:
		return span{}, &domain.FieldError{Field: "offset", Problem: fmt.Sprintf("%d is negative", *a.offset), Fix: "use 0 or more"}
	}
	return span{
		size:    givenOr(cmp.Or(a.first, a.last, a.limit), domain.DefaultPageSize),
		offset:  given(a.offset),
		after:   a.after,
		before:  a.before,
		fromEnd: a.last != nil || a.first == nil && a.after == "" && a.before != "",
	}, cmp.Or(checkSize("first", given(a.first)), checkSize("last", given(a.last)), checkSize("limit", given(a.limit)))
}

func checkSize(field string, size int) error {
	if size < 0 || size > domain.MaxPageSize {
		return &domain.FieldError{Field: field, Problem: fmt.Sprintf("%d is out of range", size), Fix: fmt.Sprintf("use 0 to %d", domain.MaxPageSize)}
	}
	return nil
}

// info assumes that there are items beyond a given cursor, and before an offset.
func (s span) info(length int, more bool, cursor func(int) string) model.PageInfo {
	info := model.PageInfo{HasNextPage: more, HasPreviousPage: s.after != "" || s.offset > 0}
	if s.fromEnd {
		info = model.PageInfo{HasNextPage: s.before != "", HasPreviousPage: more}
	}
	if length > 0 {
		info.StartCursor, info.EndCursor = new(cursor(0)), new(cursor(length-1))
	}
	return info
}
