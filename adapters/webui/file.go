package webui

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// contentTypes is spelled out because package mime follows the host's settings.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".json": "application/json",
	".svg":  "image/svg+xml",
	".txt":  "text/plain; charset=utf-8",
}

// file is one static response.
type file struct {
	contentType string
	digest      string
	plain       []byte
	gzipped     func() []byte
}

func newFile(extension string, content []byte) *file {
	sum := sha256.Sum256(content)
	return &file{
		contentType: contentTypes[extension],
		digest:      fmt.Sprintf("%x", sum[:12]),
		plain:       content,
		gzipped:     sync.OnceValue(func() []byte { return must(compress(content)) }),
	}
}

func (f *file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, tag := f.plain, f.digest
	if acceptsGzip(r) {
		body, tag = f.gzipped(), f.digest+"-gzip"
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Type", f.contentType)
	w.Header().Set("ETag", `"`+tag+`"`)
	// Names stay the same from release to release, so browsers must ask each time.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Add("Vary", "Accept-Encoding")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		coding, weight, weighted := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q=")
		if strings.EqualFold(coding, "gzip") {
			q, err := strconv.ParseFloat(weight, 64)
			return !weighted || err == nil && q > 0
		}
	}
	return false
}

func compress(content []byte) ([]byte, error) {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, err := zipper.Write(content)
	err = errors.Join(err, zipper.Close())
	return out.Bytes(), err
}
