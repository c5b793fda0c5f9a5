// Package webui serves the fleet page, the GraphQL playground and the web
// components, from a bundle that is compiled into the program.
//
// The files hold no data and need no token: they call "graphql" beside them
// from the browser. Every URL in them is relative, so the handler works under
// any path that ends in a slash, and none leads to another host.
//
// The bundle in dist is built from the TypeScript in browser by `npm run build`.
package webui

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed dist
var dist embed.FS

// contentSecurityPolicy leaves frame-ancestors to the server in front, which knows the allowed origins.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'"

// NewHandler returns a handler for /, /playground, /embed/rollcall.js and the
// files under /assets/. It is safe for concurrent use.
func NewHandler() http.Handler {
	return http.HandlerFunc(serve)
}

func serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/playground/" {
		// Not http.Redirect, which makes the path absolute and so loses a stripped prefix.
		w.Header().Set("Location", "../playground")
		w.WriteHeader(http.StatusMovedPermanently)
		return
	}
	file, found := files()[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Add("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if strings.HasPrefix(r.URL.Path, "/embed/") {
		// Browsers load a module from another origin only by CORS.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
	}
	file.ServeHTTP(w, r)
}

// files maps each URL path to its file.
var files = sync.OnceValue(func() map[string]*file {
	files := map[string]*file{"/assets/tabs.json": newFile(".json", tabsJSON())}
	for _, name := range must(fs.Glob(dist, "dist/*/*")) {
		files[strings.TrimPrefix(name, "dist")] = newFile(path.Ext(name), must(dist.ReadFile(name)))
	}
	files["/"] = newFile(".html", must(dist.ReadFile("dist/index.html")))
	files["/playground"] = newFile(".html", must(dist.ReadFile("dist/playground.html")))
	return files
})

// must is for work on embedded files, which fails only in a broken build.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
