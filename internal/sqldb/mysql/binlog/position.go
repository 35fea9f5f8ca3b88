package binlog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// A position is the end of an event.
type position struct {
	file   string
	offset uint64
	// origin names the server and the second in which it began the file. Another server, or a log that was reset, has files of the same names.
	origin string
}

func (p position) text() changelog.Position {
	return changelog.Position(p.origin + " " + strconv.FormatUint(p.offset, 10) + " " + p.file)
}

func parsePosition(text changelog.Position) (position, bool) {
	origin, rest, _ := strings.Cut(string(text), " ")
	digits, file, _ := strings.Cut(rest, " ")
	offset, err := strconv.ParseUint(digits, 10, 64)
	return position{file: file, offset: offset, origin: origin}, err == nil && file != ""
}

func (p position) before(other position) bool {
	return cmp.Or(cmp.Compare(p.fileNumber(), other.fileNumber()), cmp.Compare(p.offset, other.offset)) < 0
}

// fileNumber is 12 for binlog.000012.
func (p position) fileNumber() int {
	n, _ := strconv.Atoi(p.file[strings.LastIndexByte(p.file, '.')+1:])
	return n
}
