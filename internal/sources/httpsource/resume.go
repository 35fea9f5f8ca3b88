package httpsource

import (
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/secret"
)

// A resumePoint lies between the pages At and Next. It is stored as JSON, so its field names must not change.
type resumePoint struct {
	At, Next position
	// Served, Lineup and Last are the served, idsHash and last id of the page At.
	Served       int
	Lineup, Last [16]byte `json:",omitzero"`
	Counted      bool
	Tally        totals
}

// A resumeCodec turns resume points into text and back. It encrypts them, since a next link may hold
// a token. The key comes from the settings, secrets included, so changed settings cannot resume.
// The zero value gives no resume points.
type resumeCodec struct{ aead cipher.AEAD }

func (s *source) newResumeCodec(first position) (resumeCodec, error) {
	if s.related || s.ByKey {
		return resumeCodec{}, nil
	}
	request, err := s.request(first)
	if err != nil {
		return resumeCodec{}, err
	}
	// Expressions do not marshal to JSON, so add their text.
	expressions := fmt.Sprint(s.Items, s.Body, s.Stable)
	if p := s.Paginate; p != nil {
		expressions += fmt.Sprint(p.Next, p.More)
	}
	settings, err := json.Marshal([]any{request, s.Headers, s.Auth, s.Paginate, expressions})
	if err != nil {
		return resumeCodec{}, err
	}
	aead, err := secret.Cipher(settings, "jetferry resume point")
	return resumeCodec{aead}, err
}

func (c resumeCodec) encode(point resumePoint) string {
	plain, err := json.Marshal(point)
	if c.aead == nil || err != nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(c.aead.Seal(nil, nil, plain, nil))
}

func (c resumeCodec) decode(token string) (point resumePoint, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		data, err = c.aead.Open(nil, nil, data, nil)
	}
	if err != nil || json.Unmarshal(data, &point) != nil {
		return point, fmt.Errorf("%w: its settings have changed", connector.ErrCannotResume)
	}
	return point, nil
}
