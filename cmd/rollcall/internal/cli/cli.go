// Package cli turns a struct of kong commands into a program.
//
// Every flag is also a ROLLCALL_* variable and a key of the --config file, with
// no tag needed. A slice flag is repeatable, and is split only if it has a sep
// tag. A time.Duration must be positive unless it has a zero tag, so its zero
// value means "not given". An int may be zero unless it has a positive tag. An
// enum is read in any letter case. A command with a table tag also reads that
// other command's table of the file. One with a lasting tag runs until it is
// stopped: it follows its files, and outlives whoever reads its log. A flag
// with an argonly tag comes from the command line alone.
//
// A command that returns a [*domain.FieldError] exits with status 2, and the
// error's field is shown as a flag if the command has one of that name. Any
// other error exits with status 1.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/signal"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// Process is what the operating system gives a program.
type Process struct {
	Args, Environ  []string
	Stdout, Stderr io.Writer
}

type globals struct {
	Config    string           `placeholder:"FILE" help:"TOML file whose keys are named like the flags."`
	LogFormat string           `enum:"text,json" default:"text" help:"One of ${enum}."`
	LogLevel  string           `enum:"debug,info,warn,error" default:"info" help:"One of ${enum}."`
	Version   kong.VersionFlag `help:"Print the version and the commit."`
}

func (g globals) logger(w io.Writer) *slog.Logger {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[g.LogLevel]}
	if g.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// Main runs the command that the arguments select, and returns the exit status.
func Main(ctx context.Context, commands any, p Process) int {
	var g globals
	answered := false // by --help or --version
	settings := newSettings(p.Environ)
	parser := kong.Must(commands,
		kong.Name("rollcall"),
		kong.Description("Service discovery for Backend.AI's proxy workers. Try `rollcall dev`.\n\n"+
			"Nearly every flag is also a variable (--log-level is ROLLCALL_LOG_LEVEL) and a key in the --config file."),
		kong.Embed(&g),
		kong.Vars{"version": "rollcall " + thisBuild().String(), "sources": strings.Join(discovery.Sources(), ",")},
		kong.Writers(p.Stdout, p.Stderr),
		kong.Exit(func(int) { answered = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 110}),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
		kong.KindMapper(reflect.Int, kong.MapperFunc(decodeInt)),
		kong.PostBuild(applyConventions),
		kong.Resolvers(settings),
	)

	args := p.Args
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:len(args):len(args)], "--help")
	case args[0] == "version":
		args = []string{"--version"}
	case args[0] == completeCommand:
		fmt.Fprint(p.Stdout, complete(parser.Model.Node, args[1:]))
		return 0
	}

	traced, err := kong.Trace(parser, args)
	invocation := traced
	if err = cmp.Or(err, invocation.Error); err == nil {
		// --help works even if the config file is faulty.
		if err = settings.load(reload.ReadFile, invocation); err == nil || asksForHelp(invocation) {
			invocation, err = parser.Parse(args)
		}
	}
	if answered {
		return 0
	}
	if err != nil {
		fmt.Fprintf(p.Stderr, "rollcall: %s\nRun `%s --help` for usage.\n", redact(err.Error()), commandOf(parser, args))
		return exitUsage
	}

	log := g.logger(p.Stderr)
	lasting := invocation.Selected().Tag.Has("lasting")
	if lasting {
		// With this, a write to a closed pipe is an error, and not the end of the process.
		signal.Ignore(syscall.SIGPIPE)
		stderr := newBacklog(p.Stderr, g.logger)
		defer stderr.close()
		p.Stderr, log = stderr, g.logger(stderr)
		p.Stdout = interruptible{p.Stdout, ctx.Done()}
		slog.SetDefault(log) // or libraries would write to stderr directly, and wait for it
	}
	files := &Files{traced: traced, first: settings, log: log}
	if lasting {
		defer files.start()()
	}
	for name, meant := range settings.misspeltVariables(parser.Model.Node) {
		log.Warn("variable is ignored", "variable", name, "did_you_mean", meant)
	}
	for _, origin := range settings.ignored(invocation.Flags()) {
		log.Warn("setting is ignored: this command takes it only as a flag", "setting", origin)
	}
	invocation.BindTo(ctx, (*context.Context)(nil))
	invocation.BindTo(p.Stdout, (*io.Writer)(nil))
	if err = invocation.Run(log, files); err == nil {
		return 0
	}
	message, status := explain(err, invocation.Flags())
	if g.LogFormat == "json" {
		log.Error("command failed", "error", message)
	} else {
		fmt.Fprintln(p.Stderr, "rollcall:", message)
	}
	return status
}

func applyConventions(k *kong.Kong) error {
	for _, flag := range allFlags(k.Model.Node) {
		if flag.IsSlice() && !flag.Tag.Has("sep") {
			flag.Tag.Sep = -1
		}
		if flag.Enum != "" && flag.Target.Kind() == reflect.String {
			flag.Mapper = kong.MapperFunc(decodeEnum)
		}
		if slices.Contains([]string{"FILE", "SECRET", "TOKEN"}, flag.PlaceHolder) {
			flag.Mapper = kong.MapperFunc(decodeSecret)
		}
	}
	return nil
}

func allFlags(node *kong.Node) []*kong.Flag {
	flags := append([]*kong.Flag(nil), node.Flags...)
	for _, child := range node.Children {
		flags = append(flags, allFlags(child)...)
	}
	return flags
}

func asksForHelp(invocation *kong.Context) bool {
	for _, step := range invocation.Path {
		if step.Flag != nil && !configurable(step.Flag) {
			return true
		}
	}
	return false
}

func commandOf(parser *kong.Kong, args []string) string {
	for _, arg := range args {
		if command := child(parser.Model.Node, arg); command != nil {
			return "rollcall " + command.Name
		}
	}
	return "rollcall"
}

func child(node *kong.Node, name string) *kong.Node {
	for _, command := range node.Children {
		if command.Name == name {
			return command
		}
	}
	return nil
}

func explain(err error, flags []*kong.Flag) (message string, status int) {
	message = redact(err.Error())
	bad, ok := errors.AsType[*domain.FieldError](err)
	if !ok {
		return message, exitFailure
	}
	for _, flag := range flags {
		// A record's "app_filters[0].key" is the flag --app-filter.
		field, _, _ := strings.Cut(kebab(bad.Field), "[")
		if field == flag.Name || field == flag.Name+"s" {
			return strings.Replace(message, bad.Field+":", "--"+flag.Name+":", 1), exitUsage
		}
	}
	return message, exitUsage
}

var userinfo = regexp.MustCompile(`://[^\s/:@]*:\S*@`)

// redact hides secrets in an error that repeats a misplaced argument.
func redact(message string) string {
	return userinfo.ReplaceAllStringFunc(message, func(match string) string {
		if match == "://user:password@" { // the placeholder in a fix
			return match
		}
		return "://***@"
	})
}
