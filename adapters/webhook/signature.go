package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// minKeyBytes is the specification's lower bound.
const minKeyBytes = 24

type signingKeys [][]byte

func parseSecret(text string) (signingKeys, error) {
	refuse := func(problem string) error {
		return &domain.FieldError{Field: "webhook-secret", Problem: problem, Fix: `make one with: echo "whsec_$(openssl rand -base64 32)"`}
	}
	var keys signingKeys
	for secret := range strings.FieldsSeq(text) {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
		if err != nil || len(key) < minKeyBytes {
			return nil, refuse("is not the base64 of 24 bytes or more")
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, refuse("is missing")
	}
	return keys, nil
}

func (keys signingKeys) sign(id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}
