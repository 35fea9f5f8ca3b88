package httpsource

import (
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/secret"
)

// A resumePoint lies between the page At and the one that is Next.
type resumePoint struct {
	At, Next position
	// Served, Lineup and Last describe the page At. The last two are set where pages are counted.
	Served       int
	Lineup, Last [16]byte `json:",omitzero"`
	Counted      bool
	Tally        tally
}

// A seal turns resume points into text and back. They are encrypted, since a next link may
// hold a token, under a key that changes with the settings and that takes their secrets to know.
// The zero seal gives no resume points.
type seal struct{ aead cipher.AEAD }

func (s *source) sealer(first position) (seal, error) {
	if s.related || s.ByKey {
		return seal{}, nil
	}
	request, err := s.request(first)
	if err != nil {
		return seal{}, err
	}
	// An expression has no JSON of its own.
	expressions := fmt.Sprint(s.Items, s.Body, s.Stable)
	if p := s.Paginate; p != nil {
		expressions += fmt.Sprint(p.Next, p.More)
	}
	settings, err := json.Marshal([]any{request, s.Headers, s.Auth, s.Paginate, expressions})
	if err != nil {
		return seal{}, err
	}
	aead, err := secret.Cipher(settings, "jetferry resume point")
	return seal{aead}, err
}

func (s seal) close(point resumePoint) string {
	plain, err := json.Marshal(point)
	if s.aead == nil || err != nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, nil))
}

func (s seal) open(token string) (point resumePoint, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		data, err = s.aead.Open(nil, nil, data, nil)
	}
	if err != nil || json.Unmarshal(data, &point) != nil {
		return point, fmt.Errorf("%w: its settings have changed", connector.ErrCannotResume)
	}
	return point, nil
}
