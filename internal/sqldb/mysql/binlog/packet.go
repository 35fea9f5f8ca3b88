package binlog

import (
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// maxUnpacked bounds a transaction that MySQL has compressed. It comes as one event, which the parser unpacks all at once.
const maxUnpacked = 32 << 20

// A skippedTransaction stands for a larger one.
type skippedTransaction struct{ replication.GenericEvent }

// A packet is a status byte and an event. Of a skipped transaction it keeps only the first write.
type packet struct {
	data []byte
	cut  bool
}

func (p *packet) Write(data []byte) (int, error) {
	if p.data == nil {
		p.data, p.cut = slices.Clone(data), unpackedSize(data) > maxUnpacked
	} else if !p.cut {
		p.data = append(p.data, data...)
	}
	return len(data), nil
}

// unpackedSize takes the start of a packet, and returns 0 unless it is of a compressed transaction.
func unpackedSize(data []byte) uint64 {
	const typeAt, fieldsAt, longestNumber = 1 + 4, 1 + replication.EventHeaderSize, 9
	if len(data) < fieldsAt || data[0] != protocol.OK_HEADER || replication.EventType(data[typeAt]) != replication.TRANSACTION_PAYLOAD_EVENT {
		return 0
	}
	// Each field is a byte for its type, a byte for its length, and a number.
	for data = data[fieldsAt:]; len(data) >= 2+longestNumber && data[0] != replication.OTW_PAYLOAD_HEADER_END_MARK; {
		value, _, length := protocol.LengthEncodedInt(data[2:])
		if data[0] == replication.OTW_PAYLOAD_UNCOMPRESSED_SIZE_FIELD {
			return value
		}
		data = data[2+length:]
	}
	return 0
}
