package cli

import (
	"cmp"
	"runtime/debug"

	"golang.org/x/mod/module"
)

// The Makefile sets these through the linker, since Go stamps nothing in a git worktree.
var linkedVersion, linkedCommit string

// Version is a tag, or a pseudo-version that names the commit.
func Version() string { return thisBuild().version }

// build says which source a binary was made from. Its commit is empty if unknown.
type build struct{ version, commit string }

func (b build) String() string {
	if b.commit == "" {
		return b.version
	}
	return b.version + " (commit " + b.commit + ")"
}

func thisBuild() build {
	info, _ := debug.ReadBuildInfo()
	stamped := stampedBuild(cmp.Or(info, &debug.BuildInfo{}))
	return build{cmp.Or(linkedVersion, stamped.version), cmp.Or(linkedCommit, stamped.commit)}
}

// stampedBuild reads what Go has recorded. `go install …@VERSION` records only that version.
func stampedBuild(info *debug.BuildInfo) build {
	b := build{version: info.Main.Version}
	if b.version == "" || b.version == "(devel)" {
		b.version = "devel"
	}
	b.commit, _ = module.PseudoVersionRev(b.version) // a tag names none
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			b.commit = setting.Value[:min(len(setting.Value), 12)] // as long as in a pseudo-version
		}
	}
	return b
}
