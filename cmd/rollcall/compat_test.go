package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/appproxy-discovery/rollcall/cmd/internal/compattest"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
)

// dryRun takes rollcall's command line, and stops before the command runs.
type dryRun struct {
	kong.Plugins
	parsed *kong.Context
}

func (d *dryRun) AfterApply(parsed *kong.Context) error {
	d.parsed = parsed
	return errors.New("not run")
}

// parse returns nil if the arguments are refused. Building the commands is most of its time, so
// it builds only the named one, and coordinator if a config file may have that table.
func parse(t *testing.T, environ []string, args ...string) *kong.Context {
	all := reflect.VisibleFields(reflect.TypeFor[commands]())
	named := func(command reflect.StructField) bool { return strings.EqualFold(command.Name, args[0]) }
	if slices.ContainsFunc(all, named) {
		all = slices.DeleteFunc(all, func(command reflect.StructField) bool {
			return !named(command) && (environ == nil || command.Name != "Coordinator")
		})
	}
	return parseAs(t, reflect.StructOf(all), environ, args...)
}

func parseAs(t *testing.T, grammar reflect.Type, environ []string, args ...string) *kong.Context {
	d := dryRun{Plugins: kong.Plugins{reflect.New(grammar).Interface()}}
	cli.Main(t.Context(), &d, cli.Process{Args: args, Environ: environ, Stdout: io.Discard, Stderr: io.Discard})
	return d.parsed
}

// flagTrial tries ways to set one flag of one command.
type flagTrial struct {
	*kong.Flag
	t *testing.T
	// spelling is the flag's name, or an alias.
	spelling string
	// command is the shortest command line that is accepted.
	command []string
}

// value is what the flag is left with, or "" if the arguments are refused.
func (f flagTrial) value(environ []string, args ...string) string {
	if parsed := parse(f.t, environ, slices.Concat(f.command, args)...); parsed != nil {
		for _, flag := range parsed.Flags() {
			if flag.Name == f.Name {
				return fmt.Sprint(reflect.Indirect(flag.Target))
			}
		}
	}
	return ""
}

func (f flagTrial) given(text string) string { return f.value(nil, "--"+f.spelling+"="+text) }

// samples returns values that the flag takes: all of an enum's, else one that shows its type.
func (f flagTrial) samples() []string {
	if f.Enum != "" {
		return f.EnumSlice()
	}
	if f.IsBool() {
		return []string{"true", "false"}
	}
	for _, text := range []string{"text", "key=value", "10.0.0.0/8", "10205-10300", "77s", "77"} {
		if f.given(text) != "" {
			return []string{text}
		}
	}
	f.t.Fatalf("%s --%s takes none of the sample values: add one", f.command[0], f.Name)
	return nil
}

func (f flagTrial) describe(flags, keys compattest.Facts) {
	subject, unset, samples := f.command[0]+" --"+f.spelling, f.value(nil), f.samples()
	flags.Add(subject, fmt.Sprintf("defaults to %q", unset))
	for _, text := range samples {
		flags.Add(subject, "takes "+text)
	}
	// The sample must differ from the default, or any way to set it would seem to work.
	samples = slices.DeleteFunc(samples, func(text string) bool { return f.given(text) == unset })
	if len(samples) == 0 {
		return
	}
	text := samples[0]
	set, flag := f.given(text), "--"+f.spelling+"="+text
	twice := f.value(nil, flag, flag)
	for fact, holds := range map[string]bool{
		"is -" + string(f.Short): f.Short != 0,
		"needs no value":         f.IsBool(),
		"takes 0":                text != "text" && !f.IsBool() && f.given("0") != "",
		"repeats":                twice != "" && twice != set,
		"splits at commas":       f.IsSlice() && f.given(text+","+text) == twice,
	} {
		if holds {
			flags.Add(subject, fact)
		}
	}

	file := filepath.Join(f.t.TempDir(), "rollcall.toml")
	line := fmt.Sprintf("%s = %q", f.spelling, text)
	for way, content := range map[string]string{
		"top level":              line,
		"with underscores":       fmt.Sprintf("%s = %q", strings.ReplaceAll(f.spelling, "-", "_"), text),
		"[" + f.command[0] + "]": "[" + f.command[0] + "]\n" + line,
		"[coordinator]":          "[coordinator]\n" + line,
	} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			f.t.Fatal(err)
		}
		if f.value([]string{"ROLLCALL_CONFIG=" + file}) == set {
			keys.Add(f.command[0]+" "+f.spelling, way)
		}
	}
	variable := "ROLLCALL_" + strings.ToUpper(strings.ReplaceAll(f.spelling, "-", "_"))
	if f.value([]string{variable + "=" + text}) == set {
		keys.Add(f.command[0]+" "+f.spelling, variable)
	}
}

func describeCommand(t *testing.T, node *kong.Node, spelling string, flags, keys compattest.Facts) {
	var shortest []string
	for _, arguments := range [][]string{{"bash", "bash"}, {"bash"}, {}} { // a shell's name will do for a worker's too
		if command := append([]string{spelling}, arguments...); parse(t, nil, command...) != nil {
			flags.Add(spelling, fmt.Sprintf("takes %d arguments", len(arguments)))
			shortest = command
		}
	}
	if shortest == nil {
		return // a required flag; if the command was released without, it now counts as gone
	}
	for _, argument := range node.Positional {
		for _, word := range slices.DeleteFunc(argument.EnumSlice(), func(word string) bool { return word == "" }) {
			flags.Add(spelling, "takes "+word)
		}
	}
	for _, flag := range parse(t, nil, shortest...).Flags() {
		if slices.Contains([]string{"help", "version", "config"}, flag.Name) {
			flags.Add(spelling+" --"+flag.Name, "exists")
			continue
		}
		for _, name := range append([]string{flag.Name}, flag.Aliases...) {
			flagTrial{flag, t, name, shortest}.describe(flags, keys)
		}
	}
}

func TestFlagsAndConfigKeysOnlyGrow(t *testing.T) {
	t.Parallel()
	flags, keys := compattest.Facts{}, compattest.Facts{}
	for _, node := range parseAs(t, reflect.TypeFor[commands](), nil, "workers").Model.Children {
		for _, name := range append([]string{node.Name}, node.Aliases...) {
			describeCommand(t, node, name, flags, keys)
		}
	}
	flags.Keep(t, "flags.txt")
	keys.Keep(t, "config.txt")
}
