package discovery

import "testing"

func TestUnknownSchemeNamesEveryBackend(t *testing.T) {
	defer func(known []backend) { backends = known }(backends)
	backends = []backend{{name: "Redis", schemePrefix: "redis", exampleURL: "redis://h"}, {name: "Other", schemePrefix: "other", exampleURL: "other://h"}}
	const want = "discovery: is not a Redis or Other URL; write redis://h or other://h"
	if _, err := Registries(nil, []string{"ftp://h"}, "", nil); err == nil || err.Error() != want {
		t.Errorf("error = %v, want %s", err, want)
	}
}
