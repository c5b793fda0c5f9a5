package loose

import (
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/appproxy-discovery/rollcall/domain"
)

// UTF8 drops a byte order mark, and converts the UTF-16 that one may announce.
func UTF8(field string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, &domain.FieldError{Field: field, Problem: "is not UTF-8", Fix: "save it as UTF-8"}
	}
	return text, nil
}
