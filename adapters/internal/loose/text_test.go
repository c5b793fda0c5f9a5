package loose

import (
	"strings"
	"testing"
)

func TestUTF8TakesOnlyUTF8AndMarkedUTF16(t *testing.T) {
	long := strings.Repeat("é팀😀", 5000)
	for data, want := range map[string]string{"": "", "a": "a", "\uFEFFé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "\uFEFF" + long: long} {
		if got, err := UTF8("body", []byte(data)); err != nil || string(got) != want {
			t.Errorf("UTF8(%.20q) = %.20q, %v; want %.20q", data, got, err, want)
		}
	}
	for _, data := range []string{"\xe9", "caf\xe9 noir", "\uFEFFcaf\xe9", long + "\xc3"} {
		if _, err := UTF8("body", []byte(data)); err == nil || err.Error() != "body: is not UTF-8; save it as UTF-8" {
			t.Errorf("UTF8(%.20q) gave %v, want advice to save it as UTF-8", data, err)
		}
	}
}
