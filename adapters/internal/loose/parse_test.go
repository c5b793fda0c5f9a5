package loose

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

var literals = map[string]string{ // to their JSON
	`None`:                               `null`,
	` [True, false,] `:                   `[true,false]`,
	`(10205, 10300)`:                     `[10205,10300]`,
	`('a',)`:                             `["a"]`,
	`[<AppMode.INFERENCE: 'inference'>]`: `["inference"]`,
	`[{'key': "it's", 'value': '\'"'}]`:  `[{"key":"it's","value":"'\""}]`,
	`'\x00\xe9\u200b\U0001f600\n\\'`:     "\"\\u0000é\u200b😀\\n\\\\\"",
	`"\ud83d\ude00\ud83d\u0041\/"`:       "\"😀\ufffdA/\"",
	`{"a": {"b": -1.5e+3}}`:              `{"a":{"b":-1.5e+3}}`,
}

func TestParseReadsBothLanguages(t *testing.T) {
	for source, want := range literals {
		if v, err := Parse(source); err != nil || JSON.Print(v) != want {
			t.Errorf("Parse(%s) = %s, %v; want %s", source, JSON.Print(v), err, want)
		}
	}
}

func TestParseRefusesAnythingElse(t *testing.T) {
	for _, source := range []string{
		``, `[`, `[1 2]`, `[,]`, `{'a'}`, `'open`, `'\`, `'\q'`, `'\x1'`, `1 1`, `name`, `print('x')`, `<A.B>`,
		strings.Repeat("[", 40) + strings.Repeat("]", 40), strings.Repeat("<a:", 20000),
	} {
		if v, err := Parse(source); err == nil {
			t.Errorf("Parse(%.40s) = %s, want an error", source, JSON.Print(v))
		}
	}
}

func TestPythonStringsAreQuotedAsByRepr(t *testing.T) {
	for source, want := range map[string]string{
		"팀 a": `'팀 a'`, `it's`: `"it's"`, `'"`: `'\'"'`, "\t\x7f\u00a0\u200b\U000e0001": `'\t\x7f\xa0\u200b\U000e0001'`,
	} {
		if got := Python.Print(From(source)); got != want {
			t.Errorf("repr of %q = %s, want %s", source, got, want)
		}
	}
}

// FuzzParse checks that both printers undo the parser, and that it reads JSON
// as the standard library does.
func FuzzParse(f *testing.F) {
	for source := range literals {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		v, err := Parse(source)
		if !utf8.ValidString(source) {
			return
		}
		var want, got any
		if json.Unmarshal([]byte(source), &want) == nil && strings.Count(source, "[")+strings.Count(source, "{") <= maxDepth {
			if err != nil || json.Unmarshal([]byte(JSON.Print(v)), &got) != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("Parse(%q) = %v, %v; want %v", source, got, err, want)
			}
		}
		if err == nil {
			if again, err := Parse(Python.Print(v)); err != nil || JSON.Print(again) != JSON.Print(v) {
				t.Fatalf("%q prints as %s, which parses as %s, %v", source, Python.Print(v), JSON.Print(again), err)
			}
		}
	})
}
