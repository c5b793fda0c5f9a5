package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
)

const variablePrefix = "ROLLCALL_"

// setting is a flag's value from somewhere other than the command line.
type setting struct {
	// origin names the variable, or the file and key.
	origin string
	values []string
	// list says that values are separate already.
	list bool
	// own says that the setting is in the table of the running command.
	own bool
	// inFile says that it is in the config file.
	inFile bool
}

// layer holds settings by flag name.
type layer map[string]setting

// settings is the kong.Resolver for variables and the file.
type settings struct {
	variables layer
	// layers are in order of precedence. The first names the flags that were given.
	layers []layer
}

// injected matches what Kubernetes and Docker put in NAME_PORT, and Docker in NAME_NAME, for
// each service. One named rollcall-api would otherwise set --api-port.
var injected = regexp.MustCompile(`^\w+_(PORT=(tcp|udp|sctp)://|NAME=/)`)

func newSettings(environ []string) *settings {
	variables := layer{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if key, ours := strings.CutPrefix(name, variablePrefix); ours && value != "" && !injected.MatchString(entry) {
			variables[kebab(key)] = setting{origin: name, values: []string{value}}
		}
	}
	return &settings{variables: variables}
}

func kebab(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func configurable(flag *kong.Flag) bool { return flag.Name != "help" && flag.Name != "version" }

// load reads the file that the traced command line, or else the variable, names.
func (s *settings) load(read reload.Read, traced *kong.Context) error {
	given := layer{}
	for _, step := range traced.Path {
		if step.Flag == nil {
			continue
		}
		value := traced.FlagValue(step.Flag)
		list, isList := value.([]string)
		if !isList {
			list = []string{fmt.Sprint(value)}
		}
		given[step.Flag.Name] = setting{values: list, list: isList}
	}
	// A variable that is no flag, such as ROLLCALL_DATABASE_FILE, must not hide its twin.
	variables, names := maps.Clone(s.variables), flagNames(allFlags(traced.Model.Node))
	maps.DeleteFunc(variables, func(name string, _ setting) bool { return !slices.Contains(names, name) })
	s.layers = []layer{given, variables}
	config, ok := s.find("config")
	if !ok || config.values[0] == "" || traced.Selected() == nil {
		return nil
	}
	tables, err := readFile(read, config.values[0], traced.Model.Node)
	s.layers = append(s.layers, tables[traced.Selected().Name])
	if borrowed := traced.Selected().Tag.Get("table"); borrowed != "" {
		s.layers = append(s.layers, tables[borrowed])
	}
	s.layers = append(s.layers, tables[""])
	return err
}

// find treats --x and --x-file as one setting, so that either overrides the other.
func (s *settings) find(name string) (setting, bool) {
	twin, isFile := strings.CutSuffix(name, "-file")
	if !isFile {
		twin = name + "-file"
	}
	for _, layer := range s.layers {
		if found, ok := layer[name]; ok {
			return found, true
		}
		if _, ok := layer[twin]; ok {
			break
		}
	}
	return setting{}, false
}

func (s *settings) Validate(*kong.Application) error { return nil }

func (s *settings) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	found, ok := s.find(flag.Name)
	if !ok || !configurable(flag) || flag.Tag.Has("argonly") || meantForAnother(found, flag, ctx.Model.Node) {
		return nil, nil
	}
	value, err := found.valueFor(flag)
	if err == nil {
		// Try the value here, where an error can name its origin.
		decoding := &kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(value, kong.FlagValueToken)}
		err = flag.Mapper.Decode(decoding, reflect.New(flag.Target.Type()).Elem())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", found.origin, err)
	}
	return value, nil
}

// ignored returns the origins of the settings that only the command line may make. A
// token is left out: the other commands take it from there.
func (s *settings) ignored(flags []*kong.Flag) (origins []string) {
	for _, flag := range flags {
		if found, _ := s.find(flag.Name); found.origin != "" && flag.Tag.Has("argonly") && flag.PlaceHolder != "SECRET" && flag.PlaceHolder != "FILE" {
			origins = append(origins, found.origin)
		}
	}
	return origins
}

// meantForAnother lets commands share a file or an environment although their
// flags of one name take different words, as --direct-registration does.
func meantForAnother(found setting, flag *kong.Flag, root *kong.Node) bool {
	if flag.Enum == "" || len(found.values) != 1 {
		return false
	}
	takes := func(f *kong.Flag) bool { return f.Name == flag.Name && f.EnumMap()[strings.ToLower(found.values[0])] }
	return !found.own && !takes(flag) && slices.ContainsFunc(allFlags(root), takes)
}

// nextURL finds the comma between two URLs, and not those between one URL's hosts.
var nextURL = regexp.MustCompile(`,(\s*[a-z][a-z+]*://)`)

func (s setting) valueFor(flag *kong.Flag) (any, error) {
	if !flag.IsSlice() {
		if len(s.values) != 1 {
			return nil, fmt.Errorf("takes one value, not a list; write it as in %s", flag.String())
		}
		return s.values[0], nil
	}
	items := s.values
	switch {
	case s.list:
	case strings.HasPrefix(items[0], `["`) || items[0] == "[]":
		var parsed []string
		if json.Unmarshal([]byte(items[0]), &parsed) != nil {
			return nil, errors.New(`is not a JSON list of strings; write ["a", "b"]`)
		}
		items = parsed
	case flag.Tag.Sep != -1:
		items = strings.Fields(strings.ReplaceAll(items[0], string(flag.Tag.Sep), " "))
	case strings.Contains(flag.PlaceHolder, "="): // a KEY=VALUE may hold any text
		items = strings.Split(strings.TrimSpace(items[0]), "\n")
	default:
		items = strings.Fields(nextURL.ReplaceAllString(items[0], " $1"))
	}
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list, nil
}

// misspeltVariables maps a variable to the one that was meant. It has only near misses:
// platforms and scripts set ROLLCALL_* variables of their own, such as ROLLCALL_HOME.
func (s *settings) misspeltVariables(root *kong.Node) map[string]string {
	misspelt, names := map[string]string{}, flagNames(allFlags(root))
	for key, variable := range s.variables {
		if meant := Nearest(key, names, min(2, len(key)/4)); meant != "" && meant != key {
			misspelt[variable.origin] = variablePrefix + strings.ToUpper(strings.ReplaceAll(meant, "-", "_"))
		}
	}
	return misspelt
}
