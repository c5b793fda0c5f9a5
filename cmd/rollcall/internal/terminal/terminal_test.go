package terminal_test

import (
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
)

func TestWorkersTextStaysInItsCell(t *testing.T) {
	var out strings.Builder
	table := terminal.NewTable(&out)
	table.Row("red\x1b[31m", "a\tb\nc", "\u202e\u009b")
	table.Row("서울 'x'", "", 3)
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	const want = `red\x1b[31m  a\tb\nc  \u202e\u009b` + "\n서울 'x'       -        3\n"
	if out.String() != want {
		t.Errorf("table =\n%s\nwant\n%s", out.String(), want)
	}
}

func TestJSONCarriesNoControlCharacter(t *testing.T) {
	var out strings.Builder
	if err := terminal.JSONLine(&out, "<서울>\x1b\u009b\u202e\U000e0001"); err != nil {
		t.Fatal(err)
	}
	if want := `"<서울>\u001b\u009b\u202e\udb40\udc01"` + "\n"; out.String() != want {
		t.Errorf("JSON = %q, want %q", out.String(), want)
	}
}
