package cli_test

import (
	"slices"
	"testing"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
)

func TestACommentIsNeverAToken(t *testing.T) {
	for _, c := range []struct {
		flag, file string
		want       []string // nil for a refusal
	}{
		{"operator-token", "# ours\r\nnew # al\r\n\ufeffold#1\r\n", []string{"new", "old#1"}},
		{"operator-token", "only # al", []string{"only"}},
		{"operator-token", "#revoked\n", nil},
		{"read-token", "# read tokens\n", nil},
		{"api-secret", "#generated #secret\n", []string{"#generated #secret"}},
	} {
		got, err := cli.Tokens(func(string) ([]byte, error) { return []byte(c.file), nil }, c.flag, "", "file")
		if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(got, c.want) {
			t.Errorf("%s in %q: %q, %v; want %q", c.flag, c.file, got, err, c.want)
		}
	}
}
