package httpsource

import (
	"context"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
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

// resumeCipher encrypts resume points, since a next link may hold a token. The key comes from the
// settings, secrets included, so changed settings cannot resume. It is nil where there are no resume points.
func (s *scan) resumeCipher() (cipher.AEAD, error) {
	if s.related || s.ByKey {
		return nil, nil
	}
	request, err := s.request(s.first())
	if err != nil {
		return nil, err
	}
	// Expressions do not marshal to JSON, so add their text.
	expressions := fmt.Sprint(s.Items, s.Body, s.Stable)
	if p := s.Paginate; p != nil {
		expressions += fmt.Sprint(p.Next, p.More)
	}
	settings, err := json.Marshal([]any{request, s.Headers, s.Auth, s.Paginate, expressions})
	if err != nil {
		return nil, err
	}
	return secret.Cipher(settings, "jetferry resume point")
}

func (s *scan) seal(point resumePoint) string {
	plain, err := json.Marshal(point)
	if s.aead == nil || err != nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, nil))
}

func (s *scan) unseal(token string) (point resumePoint, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		data, err = s.aead.Open(nil, nil, data, nil)
	}
	if err != nil || json.Unmarshal(data, &point) != nil {
		return point, fmt.Errorf("%w: its settings have changed", connector.ErrCannotResume)
	}
	return point, nil
}

func (s *scan) resume(ctx context.Context) (*page, error) {
	point, err := s.unseal(s.Resume)
	if err != nil {
		return nil, err
	}
	s.loops, s.totals, s.trail = newLoopDetector(point.Next, s.Paginate), point.Tally, []position{s.first()}
	s.counted = point.Counted
	before := &page{at: point.At, next: &point.Next, served: point.Served, idsHash: point.Lineup, ids: []item.Hash{point.Last}}
	p, err := s.readNext(ctx, before)
	if err == nil {
		defer p.close()
		err = s.checkResumed(ctx, before, p)
	}
	if _, isOutage := errors.AsType[outage](err); isOutage || err != nil && ctx.Err() != nil {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", connector.ErrCannotResume, err)
	}
	if err := s.loops.add(p); err != nil {
		return nil, err
	}
	return p, s.emit(p, overlapRows(before, p))
}

func (s *scan) checkResumed(ctx context.Context, before, next *page) error {
	again, err := s.checkDrift(ctx, before, next)
	if again != nil {
		again.close()
		return errors.New("its rows have moved")
	}
	return err
}
