package binlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

// beats is how often an idle server is to say that it is there, in the time that it may be silent. It also notices by this that a reader has gone.
const beats = 9

// A stream is the events of a log from some position on.
type stream struct {
	*link
	parser *replication.BinlogParser
	// origin is that of the first file.
	origin string
}

// openStream returns ErrReopen if the server has no such file and offset.
func (l *openLog) openStream(ctx context.Context, from position, flags uint16) (*stream, error) {
	k, err := l.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, k.close)()
	s := &stream{link: k, parser: newParser(l.settings)}
	err = s.request(ctx, from, flags, l.silence/beats)
	for err == nil && s.origin == "" {
		var event *replication.BinlogEvent
		event, err = s.next(ctx)
		if err == nil && event.Header.EventType == replication.FORMAT_DESCRIPTION_EVENT {
			s.origin = l.originOf(event.Header)
		}
	}
	if mysql.Is(err, unreadable) {
		err = fmt.Errorf("%w: %w", err, changelog.ErrReopen)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return s, nil
}

func newParser(found settings) *replication.BinlogParser {
	parser := replication.NewBinlogParser()
	if found.mariaDB() {
		parser.SetFlavor(protocol.MariaDBFlavor)
	}
	parser.SetTimestampStringLocation(time.UTC)
	// The catalogue says the same, whatever binlog_row_metadata is. Without it every integer is decoded as signed.
	parser.SetTableMapOptionalMetaDecodeFunc(func([]byte) error { return nil })
	return parser
}

// request asks for the log. It does not register as a replica, so tools that fail over to one never see it.
func (s *stream) request(ctx context.Context, from position, flags uint16, heartbeat time.Duration) error {
	if from.offset > math.MaxUint32 {
		return fmt.Errorf("the server cannot send %s from past 4 GiB: %w", from.file, changelog.ErrReopen)
	}
	// These say that the reader knows of checksums and of MariaDB's GTID events.
	_, err := s.ask(ctx, fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4, "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d", heartbeat.Nanoseconds()))
	if err != nil {
		return err
	}
	// The server drops a reader when another comes with its id. This is one of two billion, far above those that people choose.
	serverID := rand.Uint32() | 1<<31
	const header = 4
	packet := append(make([]byte, header), protocol.COM_BINLOG_DUMP)
	packet = binary.LittleEndian.AppendUint32(packet, uint32(from.offset))
	packet = binary.LittleEndian.AppendUint16(packet, flags)
	packet = binary.LittleEndian.AppendUint32(packet, serverID)
	s.conn.ResetSequence()
	if err := s.conn.WritePacket(append(packet, from.file...)); err != nil {
		return classify(ctx, err)
	}
	return nil
}

func (s *stream) next(ctx context.Context) (*replication.BinlogEvent, error) {
	var p packet
	err := s.conn.ReadPacketTo(&p)
	switch {
	case err != nil:
		return nil, classify(ctx, err)
	case p.cut:
		header := &replication.EventHeader{}
		return &replication.BinlogEvent{Header: header, Event: &skippedTransaction{}}, header.Decode(p.data[1:])
	case len(p.data) > 0 && p.data[0] == protocol.OK_HEADER:
		return parse(s.parser, p.data[1:])
	case len(p.data) > 0 && p.data[0] == protocol.ERR_HEADER:
		return nil, classify(ctx, s.conn.HandleErrorPacket(p.data))
	default:
		return nil, classify(ctx, errStopped)
	}
}

func parse(parser *replication.BinlogParser, data []byte) (event *replication.BinlogEvent, err error) {
	// The parser panics on an event that is cut short.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("an event cannot be decoded; check the log with mysqlbinlog: %w", err)
		}
	}()
	return parser.Parse(data)
}

// originOf takes the header of a file's first event.
func (l *openLog) originOf(header *replication.EventHeader) string {
	return fmt.Sprint(l.settings.identity(), "@", header.Timestamp)
}

func (l *openLog) originAt(ctx context.Context, at position) (string, error) {
	s, err := l.openStream(ctx, at, replication.BINLOG_DUMP_NON_BLOCK)
	if err != nil {
		return "", err
	}
	s.close()
	return s.origin, nil
}

// verify returns ErrReopen unless the server still has the log that a position is of.
func (l *openLog) verify(ctx context.Context, at position) error {
	origin, err := l.originAt(ctx, at)
	if err == nil && origin != at.origin {
		return errReplaced
	}
	return err
}

var (
	errStopped  = errors.New("the server has stopped sending its binary log")
	errReplaced = fmt.Errorf("the binary log was reset or replaced: %w", changelog.ErrReopen)
)
