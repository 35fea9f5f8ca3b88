package broker

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
)

// maxMargin bounds the part of an account that only a rollback may use.
const maxMargin = 512 << 20

// An allowance is what the account allows the streams that have some number of copies, and what they have taken.
type allowance struct {
	jetstream.AccountLimits
	// tier is empty if the account has one set of limits.
	tier    string
	streams int
	// weight is how many times the account counts each byte of a stream.
	weight int64
	// used and reserved are in bytes as MaxStore counts them.
	used, reserved int64
}

// readAccount asks for the account's limits and their use.
func (c *Conn) readAccount(ctx context.Context) error {
	return c.Do(ctx, func(ctx context.Context) error {
		info, err := c.JS.AccountInfo(ctx)
		if err == nil {
			c.account.Store(info)
		}
		return err
	})
}

// allowance is as of the last readAccount. Its MaxStore is 0 if the account has no tier for so many copies.
func (c *Conn) allowance(copies int) allowance {
	info := c.account.Load()
	if len(info.Tiers) > 0 {
		name := "R" + strconv.Itoa(copies)
		t := info.Tiers[name]
		return allowance{t.Limits, name, t.Streams, 1, int64(t.Store) / int64(max(copies, 1)), int64(t.ReservedStore)}
	}
	// The server reports one copy of each reservation, and counts them all.
	reserved := int64(info.ReservedStore)
	for _, s := range c.opened() {
		reserved += max(s.MaxBytes(), 0) * max(s.copies.Load()-1, 0)
	}
	return allowance{info.Limits, "", info.Streams, int64(copies), int64(info.Store), reserved}
}

// limit names one of the account's limits as the server's configuration does.
func (a allowance) limit(name string) string {
	if a.tier != "" {
		return "the account's " + name + " in tier " + a.tier
	}
	return "the account's " + name
}

// free is how many bytes a stream can still reserve.
func (a allowance) free() int64 {
	if a.MaxStore < 0 {
		return math.MaxInt64
	}
	return max(a.MaxStore-max(a.used, a.reserved), 0) / a.weight
}

// margin is the room in which a rollback queues its batches. A queue is no larger, unless the user has set its size.
func (a allowance) margin() int64 { return min(max(a.MaxStore, 0)/a.weight/queueShare, maxMargin) }

// largest is the highest max_bytes that a stream may have.
func (a allowance) largest() int64 {
	if a.StoreMaxStreamBytes > 0 {
		return a.StoreMaxStreamBytes
	}
	return math.MaxInt64
}

// checkSize gives an error if a stream may not have this max_bytes.
func (a allowance) checkSize(size int64) error {
	if size <= a.largest() {
		return nil
	}
	return fmt.Errorf("%s is %s, and %s is needed", a.limit("disk_max_stream_bytes"), bytesText(a.largest()), bytesText(size))
}

// checkFree gives an error if streams cannot reserve so many more bytes.
func (a allowance) checkFree(more int64) error {
	if more <= a.free() {
		return nil
	}
	return a.storageError(max(a.used, a.reserved), more)
}

func (a allowance) storageError(taken, more int64) error {
	counting := ""
	if a.weight > 1 {
		counting = fmt.Sprintf(" for %d copies", a.weight)
	}
	return fmt.Errorf("%s is %s, of which %s is taken, and %s more is needed%s",
		a.limit("storage (max_file)"), bytesText(a.MaxStore), bytesText(taken), bytesText(more*a.weight), counting)
}

// checkStreams gives an error if the account cannot have so many more streams.
func (a allowance) checkStreams(more int) error {
	if a.MaxStreams <= 0 || more == 0 || a.streams+more <= a.MaxStreams {
		return nil
	}
	return fmt.Errorf("%s is %d, and %d are needed: it has %d, and jetferry adds %d", a.limit("max_streams"), a.MaxStreams, a.streams+more, a.streams, more)
}

func bytesText(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
