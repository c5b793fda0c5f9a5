package client

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// withKnownFields runs a generated operation, and runs it again without each
// field that a coordinator of an earlier release does not know. Such a field stays zero.
// A mutation is safe to repeat here, since what fails validation is not executed.
func withKnownFields(query string, run func(query string) error) error {
	for {
		err := run(query)
		answer, ok := errors.AsType[*Error](err)
		if !ok || len(answer.Locations) == 0 {
			return err
		}
		// genqlient gives each field a line of its own, and indents those within it.
		lines, i := strings.Split(query, "\n"), answer.Locations[0].Line-1
		if i < 0 || i >= len(lines) {
			return err
		}
		field, isObject := strings.CutSuffix(lines[i], " {")
		name, end := strings.TrimSpace(field), i
		if !strings.HasPrefix(answer.Message, `Cannot query field "`+name+`"`) {
			return err
		}
		if isObject {
			end += slices.Index(lines[i:], strings.TrimSuffix(field, name)+"}")
		}
		query = strings.Join(slices.Delete(lines, i, end+1), "\n")
	}
}

// subscribeToKnownFields is [Client.Subscribe] under [withKnownFields].
func (c *Client) subscribeToKnownFields(ctx context.Context, query string, variables any) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		if err := withKnownFields(query, func(query string) error {
			return c.stream(ctx, operation{query, variables}, func(data json.RawMessage) bool { return yield(data, nil) })
		}); err != nil {
			yield(nil, err)
		}
	}
}

// TooOld reports whether a coordinator refused a field or an argument that it does not know.
func TooOld(err error) bool {
	return Code(err) == BadUserInput && unknownName.MatchString(err.Error())
}

var unknownName = regexp.MustCompile(`^Cannot query field|^Unknown (argument|type)|unknown field$`)
