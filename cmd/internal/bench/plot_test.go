package bench

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// curve is milliseconds by fleet size.
type curve struct {
	name, color string
	dashed      bool
	points      map[int]float64
}

// plot draws curves on logarithmic axes: 100 to 100,000 workers, 0.1 to 1,000 ms.
func plot(curves []curve) string {
	x := func(workers int) float64 { return 70 + (math.Log10(float64(workers))-2)*140 }
	y := func(ms float64) float64 { return 300 - (math.Log10(ms)+1)*65 }
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 350" font-family="sans-serif" font-size="12">`)
	add(`<rect width="680" height="350" fill="#fff"/>`)
	add(`<text x="70" y="22" font-size="14" font-weight="bold">From a worker's join until a subscriber knows (median)</text>`)
	for ms := 0.1; ms < 1001; ms *= 10 {
		add(`<path d="M70 %.0fH490" stroke="#ddd"/><text x="62" y="%.0f" text-anchor="end">%.4g ms</text>`, y(ms), y(ms)+4, ms)
	}
	for _, workers := range fleetSizes {
		add(`<text x="%.0f" y="320" text-anchor="middle">%s</text>`, x(workers), thousands(workers))
	}
	add(`<text x="280" y="340" text-anchor="middle">workers</text>`)
	for i, c := range curves {
		style := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2"`, c.color)
		if c.dashed {
			style += ` stroke-dasharray="5 4"`
		}
		var points []string
		for _, workers := range slices.Sorted(maps.Keys(c.points)) {
			points = append(points, fmt.Sprintf("%.0f,%.1f", x(workers), y(c.points[workers])))
		}
		add(`<polyline points="%s" %s/>`, strings.Join(points, " "), style)
		add(`<path d="M510 %dh24" %s/><text x="542" y="%d">%s</text>`, 60+22*i, style, 64+22*i, c.name)
	}
	add(`</svg>`)
	return svg.String()
}

func thousands(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
