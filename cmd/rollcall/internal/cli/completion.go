package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeCommand is what the scripts run, so they never fall behind the binary.
const completeCommand = "__complete"

var completionScripts = map[string]string{
	"bash": `_rollcall() {
  local IFS=$'\n'
  COMPREPLY=($("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _rollcall rollcall
`,
	"zsh": `#compdef rollcall
_rollcall() {
  local -a found
  found=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _rollcall ]]; then _rollcall "$@"; else compdef _rollcall rollcall; fi
`,
	"fish": `function __rollcall_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null
end
complete -c rollcall -f -n '__rollcall_complete | string length -q' -a '(__rollcall_complete)'
`,
}

// Completion is the command that prints a shell's completion script.
type Completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (c *Completion) Run(out io.Writer) error {
	_, err := io.WriteString(out, completionScripts[c.Shell])
	return err
}

// complete returns, one a line, what the last of words could become.
func complete(root *kong.Node, words []string) string {
	if len(words) == 0 {
		words = []string{""}
	}
	typed, before := words[len(words)-1], words[:len(words)-1]
	flags, candidates := root.Flags, commandNames(root.Children)
	if at := slices.IndexFunc(before, func(word string) bool { return child(root, word) != nil }); at >= 0 {
		command := child(root, before[at])
		flags, candidates = slices.Concat(command.Flags, flags), nil
		if len(command.Positional) > 0 {
			candidates = command.Positional[0].EnumSlice()
		}
	}
	if strings.HasPrefix(typed, "-") {
		candidates = nil
		for _, flag := range flags {
			candidates = append(candidates, "--"+flag.Name)
		}
	}
	for _, flag := range flags {
		if len(before) > 0 && before[len(before)-1] == "--"+flag.Name && !flag.IsBool() {
			candidates = flag.EnumSlice()
		}
	}
	var lines strings.Builder
	for _, candidate := range candidates {
		if candidate != "" && strings.HasPrefix(candidate, typed) {
			lines.WriteString(candidate + "\n")
		}
	}
	return lines.String()
}
