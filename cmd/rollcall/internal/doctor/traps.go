package doctor

import (
	"net"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// checkTraps warns of specs that we accept and Backend.AI mishandles.
func (e *exam) checkTraps() {
	var filtered, reserved, unreachable, traefik []string
	for authority, spec := range e.fleet {
		if slices.ContainsFunc(spec.AppFilters, placementReads) {
			filtered = append(filtered, authority)
		}
		if spec.FilteredAppsOnly {
			reserved = append(reserved, authority)
		}
		if net.ParseIP(spec.Hostname).IsUnspecified() {
			unreachable = append(unreachable, authority)
		}
		if spec.TraefikMarkerPath != "" {
			traefik = append(traefik, authority)
		}
	}
	e.warnOf("Backend.AI", filtered, "when an app matches an app filter, Backend.AI 26.8's placement fails and picks no worker. Remove the filter.")
	e.warnOf("Backend.AI", reserved, "Backend.AI 26.8 ignores filtered_apps_only for an app that matches no filter, so it may place any app here.")
	e.warnOf("Backend.AI", unreachable, "the hostname is an address to bind, not one that users can reach. Set api_advertised_addr, or --hostname.")
	if len(traefik) < len(e.fleet) || e.ServiceGroup == domain.DefaultServiceGroup {
		e.warnOf("Backend.AI", traefik, "a Traefik fleet needs a --service-group of its own. Its routes come from a coordinator in Traefik mode, "+
			"and every coordinator that reads a group gets all of its workers.")
	}
}

func placementReads(filter domain.AppFilter) bool {
	return strings.HasPrefix(filter.Key, "session.") || strings.HasPrefix(filter.Key, "endpoint.")
}
