package cli_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/reload"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/domain"
)

// serve prints its own flags.
type serve struct {
	PollInterval  time.Duration
	Grace         time.Duration `zero:""`
	Port          int
	Attach        bool
	Discovery     []string
	AppFilter     []string   `placeholder:"KEY=VALUE"`
	Kind          []cli.Word `sep:"," enum:"a,b"`
	Mode          string     `enum:"enabled,disabled" default:"enabled"`
	APISecret     string
	APISecretFile string
}

func (s *serve) Run(out io.Writer) (err error) {
	if s.APISecret, err = cli.Secret(reload.ReadFile, "api-secret", s.APISecret, s.APISecretFile); err != nil {
		return err
	}
	s.APISecretFile = ""
	return json.NewEncoder(out).Encode(s)
}

type fail struct {
	Mode      string `enum:"always,never" default:"always"`
	PortRange string
}

func (f *fail) Run(log *slog.Logger) error {
	log.Debug("about to fail")
	if f.PortRange != "" {
		return &domain.FieldError{Field: "port_range", Problem: "is reversed", Fix: "turn it round"}
	}
	return errors.New("cannot reach postgres://app:hunter2@db/app")
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rollcall.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type invocation struct {
	args, file string
	env        []string
}

func (i invocation) run(t *testing.T) (status int, stdout, stderr string) {
	var commands struct {
		Serve      serve          `cmd:""`
		Fail       fail           `cmd:""`
		Completion cli.Completion `cmd:""`
	}
	if i.file != "" {
		i.env = append(i.env, "ROLLCALL_CONFIG="+write(t, i.file))
	}
	var out, errs strings.Builder
	status = cli.Main(t.Context(), &commands, cli.Process{Args: strings.Split(i.args, " "), Environ: i.env, Stdout: &out, Stderr: &errs})
	return status, out.String(), errs.String()
}

func asUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestSettings(t *testing.T) {
	secretFile := write(t, "from-file\r\n")
	registries := []string{"etcd://a:1,b:2/ns", "redis://c:3/0"}
	for name, c := range map[string]struct {
		invocation
		want serve
	}{
		"flag beats variable":          {invocation{"serve --port 1", "port = 3", []string{"ROLLCALL_PORT=2"}}, serve{Port: 1}},
		"variable beats file":          {invocation{"serve", "[serve]\nport = 3", []string{"ROLLCALL_PORT=2"}}, serve{Port: 2}},
		"empty variable is unset":      {invocation{"serve", "port = 3", []string{"ROLLCALL_PORT="}}, serve{Port: 3}},
		"false variable beats file":    {invocation{"serve", "attach = true", []string{"ROLLCALL_ATTACH=false"}}, serve{}},
		"table beats shared key":       {invocation{args: "serve", file: "port = 3\n[serve]\nport = 4"}, serve{Port: 4}},
		"flag names the file":          {invocation{args: "serve --config " + write(t, "port = 5"), file: "port = 3"}, serve{Port: 5}},
		"another command's key":        {invocation{args: "serve", file: "port_range = '1-2'\nmode = 'never'"}, serve{}},
		"version is no setting":        {invocation{args: "serve", env: []string{"ROLLCALL_VERSION=1.2", "ROLLCALL_HELP=1"}}, serve{}},
		"BOM and CRLF":                 {invocation{args: "serve", file: "\ufeffport = 3\r\nattach = true\r\n"}, serve{Port: 3, Attach: true}},
		"UTF-16":                       {invocation{args: "serve", file: asUTF16("port = 3\r\n")}, serve{Port: 3}},
		"quoted number and truth":      {invocation{args: "serve", file: "port = '010'\nattach = 'True'"}, serve{Port: 10, Attach: true}},
		"bare seconds":                 {invocation{args: "serve --grace 0", file: "poll_interval = 2.5"}, serve{PollInterval: 2500 * time.Millisecond}},
		"units":                        {invocation{args: "serve --grace 2d", file: "poll-interval = '1m 30 s'"}, serve{PollInterval: 90 * time.Second, Grace: 48 * time.Hour}},
		"any letter case":              {invocation{args: "serve --mode Disabled --kind A,b"}, serve{Mode: "disabled", Kind: []cli.Word{"a", "b"}}},
		"words in a variable":          {invocation{args: "serve", env: []string{"ROLLCALL_KIND=a, B"}}, serve{Kind: []cli.Word{"a", "b"}}},
		"repeated flag keeps commas":   {invocation{args: "serve --discovery " + registries[0] + " --discovery " + registries[1], file: "discovery = 'x'"}, serve{Discovery: registries}},
		"list keeps commas":            {invocation{args: "serve", file: "discovery = ['" + strings.Join(registries, "', '") + "']"}, serve{Discovery: registries}},
		"URLs apart by comma":          {invocation{args: "serve", env: []string{"ROLLCALL_DISCOVERY=" + strings.Join(registries, ",")}}, serve{Discovery: registries}},
		"URLs apart by space":          {invocation{args: "serve", env: []string{"ROLLCALL_DISCOVERY=" + strings.Join(registries, " ")}}, serve{Discovery: registries}},
		"JSON list in a variable":      {invocation{args: "serve", env: []string{`ROLLCALL_APP_FILTER=["a=1", "b=2"]`}}, serve{AppFilter: []string{"a=1", "b=2"}}},
		"pair keeps spaces and commas": {invocation{args: "serve", file: "app-filter = 'a=x, y'"}, serve{AppFilter: []string{"a=x, y"}}},
		"secret file beats variable":   {invocation{args: "serve --api-secret-file " + secretFile, env: []string{"ROLLCALL_API_SECRET=x"}}, serve{APISecret: "from-file"}},
		"secret flag beats file's key": {invocation{args: "serve --api-secret x", file: "api-secret-file = '/nowhere'"}, serve{APISecret: "x"}},
	} {
		t.Run(name, func(t *testing.T) {
			status, stdout, stderr := c.run(t)
			var got serve
			if err := json.Unmarshal([]byte(stdout), &got); status != 0 || err != nil {
				t.Fatalf("status %d: %s%s", status, stdout, stderr)
			}
			if c.want.Mode == "" {
				c.want.Mode = "enabled"
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestMessagesAndExitStatuses(t *testing.T) {
	for _, c := range []struct {
		invocation
		status int
		want   string
	}{
		{invocation{args: "serve", file: "pol_interval = 1"}, 2, `pol_interval: unknown key; did you mean "poll-interval"?`},
		{invocation{args: "serve", file: "[serv]\nport = 1"}, 2, `unknown table; did you mean "serve"?`},
		{invocation{args: "serve", file: "[fail]\nattach = true"}, 2, "fail.attach: unknown key"},
		{invocation{args: "serve", file: "[serve]\nmode = 'never'"}, 2, "use one of enabled, disabled"},
		{invocation{args: "serve", file: "poll-interval = 1\npoll_interval = 2"}, 2, "is set twice"},
		{invocation{args: "serve", file: "port = [1, 2]"}, 2, "takes one value"},
		{invocation{args: "serve", file: "port = 1\napi-secret = hunter2"}, 2, "rollcall.toml:2:"},
		{invocation{args: "serve", file: strings.Repeat("#", 1<<20+1)}, 2, "larger than 1 MiB"},
		{invocation{args: "serve", file: "attach = true\nport\u00a0= 1"}, 2, "no-break"},
		{invocation{args: "serve", file: "```toml\nport = 1\n```"}, 2, "Markdown fence"},
		{invocation{args: "serve --config /nowhere.toml"}, 2, "--config: no such file"},
		{invocation{args: "serve", env: []string{"ROLLCALL_POLL_INTERVAL=soon"}}, 2, `ROLLCALL_POLL_INTERVAL: "soon" is not a duration`},
		{invocation{args: "serve --poll-interval 0"}, 2, "--poll-interval: \"0\" is too short"},
		{invocation{args: "serve --grace 200000d"}, 2, "is not a duration"},
		{invocation{args: "serve --kind c"}, 2, "--kind must be one of"},
		{invocation{args: "serve --atach"}, 2, `did you mean "--attach"`},
		{invocation{args: "serve redis://:hunter2@host"}, 2, "unexpected argument"},
		{invocation{args: "serve --api-secret hunter2 --api-secret-file x"}, 2, "--api-secret: is set together with"},
		{invocation{args: "serve --api-secret-file " + write(t, "\n")}, 2, "is empty"},
		{invocation{args: "fail --port-range 2-1"}, 2, "rollcall: --port-range: is reversed; turn it round"},
		{invocation{args: "fail"}, 1, "cannot reach postgres://***@db/app"},
		{invocation{args: "fail --log-format json --log-level debug"}, 1, `"msg":"about to fail"`},
		{invocation{args: "serve", env: []string{"ROLLCALL_DISCOVRY=hunter2"}}, 0, "did_you_mean=ROLLCALL_DISCOVERY"},
		{invocation{"serve --help", "broken", []string{"ROLLCALL_API_SECRET=hunter2"}}, 0, "--poll-interval"},
		{invocation{args: "help serve"}, 0, "--poll-interval"},
		{invocation{args: "--version"}, 0, "rollcall " + cli.Version()},
		{invocation{args: "completion fish"}, 0, "complete -c rollcall"},
	} {
		status, stdout, stderr := c.run(t)
		if output := stdout + stderr; status != c.status || !strings.Contains(output, c.want) || strings.Contains(output, "hunter2") {
			t.Errorf("%s: status %d, %q; want %d, %q and no secret", c.args, status, output, c.status, c.want)
		}
	}
}

func TestCompletion(t *testing.T) {
	for typed, want := range map[string]string{
		"":                         "serve fail completion",
		"--log-level debug s":      "serve",
		"serve --po":               "--poll-interval --port",
		"fail --mode ":             "always never",
		"serve --api-secret-file ": "",
		"completion z":             "zsh",
	} {
		_, stdout, _ := invocation{args: "__complete " + typed}.run(t)
		if got := strings.Join(strings.Fields(stdout), " "); got != want {
			t.Errorf("completions of %q = %q, want %q", typed, got, want)
		}
	}
}
