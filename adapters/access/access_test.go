package access_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/domain"
)

const secret, readToken = "the-secret", "the-read-token"

var locked = access.Config{Secret: secret, ReadToken: readToken, AllowedOrigins: []string{"HTTPS://Admin.example:443/"}}

func newGuard(t *testing.T, config access.Config) *access.Guard {
	t.Helper()
	guard, err := access.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return guard
}

func sign(t *testing.T, method jwt.SigningMethod, key any, claims jwt.MapClaims) string {
	t.Helper()
	token, err := jwt.NewWithClaims(method, claims).SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestTokensHaveTheRightsOfTheirKey(t *testing.T) {
	guard := newGuard(t, locked)
	hs256 := func(key string, claims jwt.MapClaims) string {
		return sign(t, jwt.SigningMethodHS256, []byte(key), claims)
	}
	past, future := time.Now().Add(-time.Hour).Unix(), time.Now().Add(time.Hour).Unix()
	for name, test := range map[string]struct {
		token string
		want  domain.Role
	}{
		"secret":             {secret, domain.Operator},
		"read token":         {readToken, domain.Viewer},
		"JWT without claims": {hs256(secret, jwt.MapClaims{}), domain.Operator},
		"viewer's JWT":       {hs256(readToken, jwt.MapClaims{"exp": future, "nbf": past, "sub": 7, "role": "admin"}), domain.Viewer},
		"nothing":            {"", 0},
		"part of the secret": {secret[:5], 0},
		"expired":            {hs256(secret, jwt.MapClaims{"exp": past}), 0},
		"expired in 1970":    {hs256(secret, jwt.MapClaims{"exp": 0}), 0},
		"expiry in ms":       {hs256(secret, jwt.MapClaims{"exp": time.Now().UnixMilli()}), 0},
		"unreadable expiry":  {hs256(secret, jwt.MapClaims{"exp": "soon"}), 0},
		"not valid yet":      {hs256(readToken, jwt.MapClaims{"nbf": future}), 0},
		"another key":        {hs256("another", jwt.MapClaims{}), 0},
		"HS512":              {sign(t, jwt.SigningMethodHS512, []byte(secret), jwt.MapClaims{}), 0},
		"unsigned":           {sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, jwt.MapClaims{}), 0},
	} {
		grant, err := guard.Authenticate(test.token)
		if grant.Role != test.want || errors.Is(err, domain.ErrUnauthenticated) != (test.want == 0) {
			t.Errorf("%s: role %d, error %v; want role %d", name, grant.Role, err, test.want)
		}
	}
	if _, err := newGuard(t, access.Config{Secret: secret}).Authenticate(hs256("", jwt.MapClaims{})); err == nil {
		t.Error("a JWT signed with the unset read token was accepted")
	}
}

func TestAMintedTokenReadsUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t, locked)
		token, err := access.MintViewerToken(readToken, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		if grant, err := guard.Authenticate(token); grant.Role != domain.Viewer || time.Until(grant.ExpiresAt) != time.Minute {
			t.Errorf("grant = %+v, %v; want a viewer's, for a minute", grant, err)
		}
		time.Sleep(time.Minute)
		if _, err := guard.Authenticate(token); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Errorf("a minute later: %v, want expired", err)
		}
		if _, err := access.MintViewerToken("", time.Minute); err == nil {
			t.Error("minted a token from no key")
		}
	})
}

func TestTokenIsFoundInEveryPlaceAndForm(t *testing.T) {
	for _, name := range []string{"Authorization", "X-BackendAI-Token"} {
		for _, value := range []string{"two words", "Bearer two words", "bearer  two words", "BackendAI two words"} {
			header := http.Header{"Authorization": {"Bearer other"}}
			header.Set(name, value)
			if got := access.Token(header); got != "two words" {
				t.Errorf("%s: %s gives %q", name, value, got)
			}
		}
	}
}

func TestUnsafeConfigsAreRefused(t *testing.T) {
	for _, test := range []struct {
		config access.Config
		field  string
	}{
		{access.Config{ReadToken: readToken}, "read-token"},
		{access.Config{Secret: secret, ReadToken: secret}, "read-token"},
		{access.Config{Secret: secret + "\n"}, "api-secret"},
		{access.Config{AllowedOrigins: []string{"*"}}, "allow-origin"},
		{access.Config{AllowedOrigins: []string{"admin.example"}}, "allow-origin"},
		{access.Config{AllowedOrigins: []string{"null"}}, "allow-origin"},
		{access.Config{AllowedOrigins: []string{"https://*.example"}}, "allow-origin"},
		{access.Config{AllowedOrigins: []string{"https://admin.example/page"}}, "allow-origin"},
	} {
		_, err := access.New(test.config)
		if fieldErr, ok := errors.AsType[*domain.FieldError](err); !ok || fieldErr.Field != test.field || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v: error %v, want one for %s without the secret", test.config, err, test.field)
		}
	}
}

func TestOnlyLoopbackIsListenedOnWithoutASecret(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "localhost:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false, "host.example:1": false,
	} {
		if err := newGuard(t, access.Config{}).CheckListen(address); (err == nil) != want {
			t.Errorf("%s without a secret: %v", address, err)
		}
		if err := newGuard(t, locked).CheckListen(address); err != nil {
			t.Errorf("%s with a secret: %v", address, err)
		}
	}
}

func TestAMalformedAddressIsNotBlamedOnTheSecret(t *testing.T) {
	for _, address := range []string{"10200", "localhost", "http://127.0.0.1:10200"} {
		if err := newGuard(t, access.Config{}).CheckListen(address); err == nil || !strings.Contains(err.Error(), "not a host and port") {
			t.Errorf("%s: %v, want to be told that it is no host and port", address, err)
		}
	}
}

// serve takes headers as names and values in turn. It opens no connection.
func serve(guard *access.Guard, role domain.Role, method, peer, host string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "/", nil)
	r.RemoteAddr, r.Host = peer, host
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	guard.Admit(guard.Require(role, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))).ServeHTTP(w, r)
	return w
}

func TestWithoutASecretOnlyThisMachineIsServed(t *testing.T) {
	guard := newGuard(t, access.Config{})
	for _, test := range []struct {
		peer, host, origin string
		want               int
	}{
		{"127.0.0.1:5", "127.0.0.1:10200", "", http.StatusOK},
		{"[::1]:5", "[::1]", "", http.StatusOK},
		{"127.0.0.1:5", "LOCALHOST:10200", "http://localhost:10200", http.StatusOK},
		{"192.0.2.1:5", "localhost:10200", "", http.StatusForbidden},
		{"127.0.0.1:5", "rebound.example:10200", "http://rebound.example:10200", http.StatusForbidden},
		{"127.0.0.1:5", "localhost.example", "", http.StatusForbidden},
		{"127.0.0.1:5", "localhost:10200", "http://localhost:3000", http.StatusForbidden},
	} {
		if got := serve(guard, domain.Operator, http.MethodPost, test.peer, test.host, "Origin", test.origin).Code; got != test.want {
			t.Errorf("%+v: status %d", test, got)
		}
	}
}

func TestOnlyOurOwnAndAllowedPagesMayCall(t *testing.T) {
	guard := newGuard(t, locked)
	for _, test := range []struct {
		host    string
		headers []string
		want    int
	}{
		{"us.example", []string{"Origin", "https://admin.example"}, http.StatusOK},
		{"us.example", []string{"Origin", "https://us.example"}, http.StatusOK},
		{"us.example:443", []string{"Origin", "https://us.example"}, http.StatusOK},
		{"inner:10200", []string{"Origin", "https://us.example", "X-Forwarded-Host", "us.example, inner"}, http.StatusOK},
		{"inner:10200", []string{"Origin", "https://us.example", "Sec-Fetch-Site", "same-origin"}, http.StatusOK},
		{"us.example", []string{"Origin", "http://admin.example"}, http.StatusForbidden},
		{"us.example", []string{"Origin", "https://admin.example.other.example"}, http.StatusForbidden},
		{"us.example", []string{"Origin", "null"}, http.StatusForbidden},
		{"us.example", []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
	} {
		w := serve(guard, domain.Operator, http.MethodPost, "192.0.2.1:5", test.host, append(test.headers, "Authorization", secret)...)
		if readable := w.Header().Get("Access-Control-Allow-Origin") != ""; w.Code != test.want || readable != (test.want == http.StatusOK) {
			t.Errorf("%+v: status %d, readable by the page: %v", test, w.Code, readable)
		}
	}
}

func TestAPreflightNeedsNoToken(t *testing.T) {
	w := serve(newGuard(t, locked), domain.Viewer, http.MethodOptions, "192.0.2.1:5", "us.example",
		"Origin", "https://admin.example", "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	if w.Code != http.StatusNoContent || w.Header().Get("Access-Control-Allow-Headers") != "authorization" {
		t.Errorf("status %d, headers %v", w.Code, w.Header())
	}
	if got, want := w.Header().Get("Content-Security-Policy"), "frame-ancestors 'self' https://admin.example"; got != want {
		t.Errorf("policy = %q, want %q", got, want)
	}
}

func TestRequireTellsNoTokenFromTooFewRights(t *testing.T) {
	for token, want := range map[string]int{"": http.StatusUnauthorized, readToken: http.StatusForbidden, secret: http.StatusOK} {
		if got := serve(newGuard(t, locked), domain.Operator, http.MethodPost, "192.0.2.1:5", "us.example", "Authorization", token).Code; got != want {
			t.Errorf("token %q: status %d, want %d", token, got, want)
		}
	}
}

func TestAGatewaysTokenForItsUserHidesNoneOfOurs(t *testing.T) {
	users := sign(t, jwt.SigningMethodHS256, []byte("the user's own keypair"), jwt.MapClaims{"role": "user"})
	expired := sign(t, jwt.SigningMethodHS256, []byte(readToken), jwt.MapClaims{"exp": 1})
	const signature = "BackendAI signMethod=HMAC-SHA256, credential=key:digest"
	for _, test := range []struct {
		token, authorization string
		status               int
		words                string
	}{
		{users, "Bearer " + readToken, http.StatusOK, ""},
		{readToken, signature, http.StatusOK, ""},
		{users, signature, http.StatusUnauthorized, "is not the secret"},
		{users, expired, http.StatusUnauthorized, "has expired"},
		{expired, signature, http.StatusUnauthorized, "has expired"},
	} {
		w := serve(newGuard(t, locked), domain.Viewer, http.MethodPost, "192.0.2.1:5", "us.example", "X-BackendAI-Token", test.token, "Authorization", test.authorization)
		if w.Code != test.status || !strings.Contains(w.Body.String(), test.words) {
			t.Errorf("%+v: status %d, %s", test, w.Code, w.Body)
		}
	}
}

func TestAProxyThatChangesTheHostIsNamedInTheAnswerAndTheLog(t *testing.T) {
	var log strings.Builder
	guard := newGuard(t, access.Config{Secret: secret, Log: slog.New(slog.NewTextHandler(&log, nil))})
	const fix = "proxy_set_header Host $http_host"
	for _, host := range []string{"us.example", "127.0.0.1:10200"} {
		log.Reset()
		w := serve(guard, domain.Viewer, http.MethodGet, "192.0.2.1:5", host, "Origin", "http://us.example:8080")
		if w.Code != http.StatusForbidden || !strings.Contains(w.Body.String(), fix) || !strings.Contains(log.String(), fix) {
			t.Errorf("%s: status %d, %s, logged %q", host, w.Code, w.Body, &log)
		}
	}
}
