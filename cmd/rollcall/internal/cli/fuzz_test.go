package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
)

// everyKind has a flag of each kind that has a reader of ours.
type everyKind struct {
	Interval  time.Duration `default:"1s"`
	Count     int
	Attach    bool
	Discovery []string
	Kind      []cli.Word `sep:"," enum:"a,b"`
	Mode      string     `enum:"on,off" default:"on"`
	ran       bool
}

func (k *everyKind) Run() error { k.ran = true; return nil }

// FuzzSettings checks that a config file or a variable is refused with a message, or gives values within their flags' limits.
func FuzzSettings(f *testing.F) {
	f.Add("interval = '1m 30 s'\ncount = '010'\n[serve]\nattach = 'yes'\nkind = ['A']\nmode = 'Off'", "DISCOVERY", "a://b,c d://e")
	f.Add(asUTF16("discovery = ['a://b']\r\n"), "INTERVAL", "1.5d")
	f.Add("", "KIND", `["a", "B"]`)
	f.Fuzz(func(t *testing.T, file, name, value string) {
		var commands struct {
			Serve everyKind `cmd:""`
		}
		var out strings.Builder
		status := cli.Main(t.Context(), &commands, cli.Process{
			Args: []string{"serve", "--config", write(t, file)}, Environ: []string{"ROLLCALL_" + name + "=" + value}, Stdout: &out, Stderr: &out,
		})
		got := commands.Serve
		valid := got.ran && got.Interval > 0 && got.Count >= 0 && (got.Mode == "on" || got.Mode == "off")
		if status == 0 && !valid || status != 0 && (got.ran || out.Len() == 0) {
			t.Fatalf("status %d with %+v: %s", status, got, &out)
		}
	})
}
