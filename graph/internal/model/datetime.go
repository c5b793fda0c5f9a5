package model

import (
	"fmt"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"github.com/appproxy-discovery/rollcall/domain"
)

func MarshalDateTime(t time.Time) graphql.Marshaler { return graphql.MarshalTime(t.UTC()) }

// UnmarshalDateTime insists on a zone, so that no moment is a guess.
func UnmarshalDateTime(value any) (time.Time, error) {
	text := fmt.Sprint(value)
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s is not a DateTime; write it as 2030-01-02T15:04:05Z", domain.Excerpt(text))
	}
	return t, nil
}
