package record

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
)

// timeIn reads a time of health_status. An unreadable one is zero and no fault:
// a heartbeat only has to change, and a registration time only breaks ties.
func timeIn(health loose.Node, name string) time.Time {
	if health.Kind != loose.Dict {
		health, _ = loose.Parse(health.Text)
	}
	return ParseTime(health.Get(name).Text)
}

// ParseTime reads a time since the epoch, or one in ISO 8601. Else it is zero.
func ParseTime(source string) time.Time {
	const beyondSeconds = 1e11 // the year 5138: a larger number is in a finer unit
	if source == "" {
		return time.Time{}
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(source), 64)
	if err != nil {
		t, _ := time.Parse(time.RFC3339Nano, strings.Replace(source, " ", "T", 1))
		return t.UTC().Truncate(time.Microsecond)
	}
	if seconds <= 0 || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return time.Time{}
	}
	for seconds > beyondSeconds {
		seconds /= 1000
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
}
