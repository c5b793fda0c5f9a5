package cli

import "runtime/debug"

// Version is the module version that Go stamped into the binary: a tag, or a
// pseudo-version that names the commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
