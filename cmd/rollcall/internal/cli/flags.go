package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

// Flags are the flags at one moment. One that is not set, or that the command lacks, is empty.
type Flags struct {
	files    *Files
	settings *settings
	read     reload.Read
}

// Text returns a flag that takes one value.
func (f Flags) Text(name string) (string, error) {
	values, err := f.List(name)
	return cmp.Or(values...), err
}

// List returns a repeatable flag.
func (f Flags) List(name string) (values []string, _ error) {
	f.files.asked.Store(name, true)
	flags := f.files.traced.Flags()
	i := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == name })
	if i < 0 {
		return nil, nil
	}
	found, ok := f.settings.find(name)
	if !ok {
		return nil, nil
	}
	value, err := found.valueFor(flags[i])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", found.origin, err)
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		values = append(values, fmt.Sprint(item))
	}
	return values, nil
}

// Secret returns the [Secret] in a flag or its -file twin.
func (f Flags) Secret(name string) (string, error) {
	value, valueErr := f.Text(name)
	path, pathErr := f.Text(name + "-file")
	if err := cmp.Or(valueErr, pathErr); err != nil {
		return "", err
	}
	return Secret(f.read, name, value, path)
}

// Tokens returns the [Tokens] in a flag or its -file twin.
func (f Flags) Tokens(name string) ([]string, error) {
	value, valueErr := f.Text(name)
	path, pathErr := f.Text(name + "-file")
	tokens, err := Tokens(f.read, name, value, path)
	return tokens, cmp.Or(valueErr, pathErr, err)
}

// Token returns the first of [Flags.Tokens].
func (f Flags) Token(name string) (string, error) {
	tokens, err := f.Tokens(name)
	return tokens[0], err
}

// FromFile reports whether a secret is in a file of its own or the config file, and so can change.
func (f Flags) FromFile(name string) bool {
	found, _ := f.settings.find(name)
	_, hasFile := f.settings.find(name + "-file")
	return hasFile || found.inFile
}

// DependOn follows a file that the caller reads by itself, and so reports the errors of.
func (f Flags) DependOn(path string) { _, _ = f.read(path) }
