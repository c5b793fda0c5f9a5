package access

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

const anyOrigin = "*"

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// parseOrigin returns text as a browser would write it.
func parseOrigin(text string) (string, error) {
	if text == anyOrigin {
		return text, nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Hostname() == "" || strings.Contains(u.Host, "*") || u.String() != u.Scheme+"://"+u.Host {
		return "", &domain.FieldError{
			Field:   "allow-origin",
			Problem: domain.Excerpt(text) + " is not an origin",
			Fix:     "give only a scheme, a host and a port, such as https://admin.example.com",
		}
	}
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, defaultPorts[u.Scheme]), nil
}

// Admit refuses requests from pages that are not allowed and, without a secret,
// from other machines. It answers CORS for the rest, and asks for no token.
func (g *Guard) Admit(next http.Handler) http.Handler {
	ancestors := strings.Join(append([]string{"frame-ancestors 'self'"}, g.origins...), " ")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Add("Vary", "Origin")
		header.Add("Content-Security-Policy", ancestors)
		if err := g.admit(r); err != nil {
			g.refusals.Do(func() { g.log.WarnContext(r.Context(), "refused a request", "error", err) })
			refuse(w, err)
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" {
			header.Set("Access-Control-Allow-Origin", origin)
			if r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" {
				header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
				header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
				header.Set("Access-Control-Max-Age", "600")
				header.Add("Vary", "Access-Control-Request-Headers")
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func (g *Guard) admit(r *http.Request) error {
	if g.open() {
		if err := checkLocal(r); err != nil {
			return err
		}
	}
	origin := r.Header.Get("Origin")
	if origin == "" {
		// A link or an image sends no origin, and may only read.
		if r.Method != http.MethodGet && r.Method != http.MethodHead && r.Header.Get("Sec-Fetch-Site") == "cross-site" {
			return fmt.Errorf("%w: a cross-site request must name its origin", domain.ErrForbidden)
		}
		return nil
	}
	if slices.Contains(g.origins, origin) || slices.Contains(g.origins, anyOrigin) || sameOrigin(origin, r) {
		return nil
	}
	// Another port of our own host is not let in, since a user's app may listen there.
	return fmt.Errorf("%w: origin %s is not allowed, and is not the request's Host, %s; add it to allow-origin or, if the page is ours, "+
		"have the proxy in between pass Host on with its port (nginx: proxy_set_header Host $http_host)",
		domain.ErrForbidden, domain.Excerpt(origin), domain.Excerpt(r.Host))
}

// sameOrigin ignores the scheme, which a proxy that ends TLS hides from us. No
// page on another origin can set the headers that it reads.
func sameOrigin(origin string, r *http.Request) bool {
	if r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return true
	}
	scheme, host, _ := strings.Cut(origin, "://")
	forwarded, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Host"), ",")
	return host != "" && slices.ContainsFunc([]string{r.Host, forwarded}, func(ours string) bool {
		return strings.EqualFold(host, strings.TrimSuffix(ours, defaultPorts[scheme]))
	})
}
