package cli

import (
	"runtime/debug"
	"testing"
)

func TestBuildNamesItsVersionAndCommit(t *testing.T) {
	clone := []debug.BuildSetting{{Key: "vcs", Value: "git"}, {Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"}}
	for _, c := range []struct {
		how, version string
		settings     []debug.BuildSetting
		want         string
	}{
		{"in a clone, at a tag", "v1.2.0", clone, "v1.2.0 (commit 0123456789ab)"},
		{"installed at a commit", "v0.0.0-20260102030405-0123456789ab", nil, "v0.0.0-20260102030405-0123456789ab (commit 0123456789ab)"},
		{"installed at a tag", "v1.2.0", nil, "v1.2.0"},
		{"without git", "(devel)", nil, "devel"},
	} {
		if got := stampedBuild(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings}).String(); got != c.want {
			t.Errorf("built %s: %q, want %q", c.how, got, c.want)
		}
	}
}
