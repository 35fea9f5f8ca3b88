package filedest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A receipt is what tracking keeps of a fetch: the start of the bytes' SHA-256, and their stamp at the source.
type receipt struct{ digest, stamp string }

func receiptFor(s sum, stamp string) receipt { return receipt{fmt.Sprintf("%.32s", s.sha256), stamp} }

func parseReceipt(text string) receipt {
	digest, stamp, _ := strings.Cut(text, " ")
	return receipt{digest, stamp}
}

func (r receipt) String() string { return strings.TrimSpace(r.digest + " " + r.stamp) }

// Recheck implements connector.Rechecker. It reads the bytes only if their stamp has changed, or they have none.
func (c *contentFiles) Recheck(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return c.prepare(ctx, "recheck", func(ctx context.Context, name string, request connector.Request) (item.Object, receipt, error) {
		known := parseReceipt(request.Receipt)
		found, err := c.from.fetch(ctx, request.Record, name, known.stamp)
		if errors.Is(err, errNotModified) {
			return nil, known, nil
		} else if err != nil {
			return nil, known, err
		}
		defer func() { _ = found.Close() }()
		if known.stamp != "" && found.stamp == known.stamp {
			return nil, known, nil
		}
		copied, err := copyAndSum(ctx, io.Discard, found)
		now := receiptFor(copied, found.stamp)
		if err != nil || now.digest == known.digest {
			return nil, now, err
		}
		return copied.record(), now, nil
	}, requests)
}
