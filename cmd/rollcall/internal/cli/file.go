package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/domain"
)

const maxFileBytes = 1 << 20

// readText reads a small file as editors save it: UTF-8, or UTF-16 with a BOM.
func readText(read reload.Read, path string) (string, error) {
	content, err := read(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), content)
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", fmt.Errorf("%s is not UTF-8; save it as UTF-8", path)
	case err != nil:
		return "", err
	case len(text) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// readFile returns each command's table by its name, and the shared keys under "".
func readFile(read reload.Read, path string, root *kong.Node) (map[string]layer, error) {
	text, err := readText(read, path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		// The line itself is not shown: it may hold a secret.
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			return nil, fmt.Errorf("%s:%d:%d: %w; %s", path, line, column, err, syntaxAdvice(text, line))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	tables := map[string]layer{}
	var faults []error
	for _, command := range root.Children {
		if table, ok := document[command.Name].(map[string]any); ok {
			delete(document, command.Name)
			tables[command.Name], err = readTable(table, path+": "+command.Name+".", slices.Concat(root.Flags, command.Flags), nil)
			faults = append(faults, err)
		}
	}
	tables[""], err = readTable(document, path+": ", allFlags(root), root.Children)
	return tables, errors.Join(append(faults, err)...)
}

// syntaxAdvice names what a paste from a web page or a chat leaves behind.
func syntaxAdvice(text string, lineNumber int) string {
	lines := strings.Split(text, "\n")
	switch line := lines[min(max(lineNumber, 1), len(lines))-1]; {
	case strings.ContainsAny(line, "\u00a0\u200b\u3000"):
		return "the line holds a no-break or invisible space: type it again"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	default:
		return `write key = "value", in straight quotes unless the value is a number, true or false`
	}
}

// readTable reads a command's own table or, given the commands, the shared keys.
func readTable(table map[string]any, prefix string, flags []*kong.Flag, commands []*kong.Node) (layer, error) {
	names := slices.DeleteFunc(flagNames(flags), func(name string) bool { return name == "config" })
	settings := layer{}
	var faults []error
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name, origin := kebab(key), prefix+strings.Trim(strconv.Quote(key), `"`)
		_, repeated := settings[name]
		found, err := readValue(table[key])
		switch _, isTable := table[key].(map[string]any); {
		case repeated:
			err = errors.New("is set twice, in two spellings; keep one")
		case slices.Contains(names, name):
		case isTable && commands != nil:
			err = unknown("table", name, commandNames(commands), "name a table after its command")
		default:
			err = unknown("key", name, names, "keys are named like the flags in --help")
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", origin, err))
			continue
		}
		found.origin, found.own = origin, commands == nil
		settings[name] = found
	}
	return settings, errors.Join(faults...)
}

func readValue(value any) (setting, error) {
	items, list := value.([]any)
	if !list {
		items = []any{value}
	}
	found := setting{list: list, inFile: true}
	for _, item := range items {
		switch item := item.(type) {
		case string, bool, int64:
			found.values = append(found.values, fmt.Sprint(item))
		case float64:
			found.values = append(found.values, strconv.FormatFloat(item, 'f', -1, 64))
		default:
			return setting{}, errors.New("must be text in quotes, a number, true or false, or a list of those")
		}
	}
	return found, nil
}

func unknown(kind, name string, known []string, advice string) error {
	if meant := Nearest(name, known, max(2, len(name)/3)); meant != "" {
		advice = "did you mean " + domain.Excerpt(meant) + "?"
	}
	return fmt.Errorf("unknown %s; %s", kind, advice)
}

// Nearest returns the name fewest edits from word, or "" if all are over limit.
func Nearest(word string, names []string, limit int) (best string) {
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(word, name); distance <= limit {
			best, limit = name, distance-1
		}
	}
	return best
}

func flagNames(flags []*kong.Flag) (names []string) {
	for _, flag := range flags {
		if configurable(flag) {
			names = append(names, flag.Name)
		}
	}
	return names
}

func commandNames(commands []*kong.Node) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}
