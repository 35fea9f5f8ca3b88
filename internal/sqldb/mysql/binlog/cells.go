package binlog

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// A formatter turns a value of the parser into the text that sqldb.Conn.Stream gives. It fails on a value that the column cannot hold.
type formatter func(value any) (string, bool)

// formatter returns nil for a column whose values the log does not give exactly.
func (d describer) formatter(c column, described *sqldb.Column) formatter {
	switch {
	case c.virtual, c.fullType == "year(2)":
		return nil
	case c.dataType == "char" && strings.Contains(d.settings["sql_mode"], "PAD_CHAR_TO_FULL_LENGTH"):
		return nil
	case c.dataType == "enum", c.dataType == "set":
		return memberFormatter(c)
	}
	switch described.Kind {
	case sqldb.Integer:
		return fromInteger(func(n int64) (string, bool) {
			if described.Unsigned {
				return strconv.FormatUint(uint64(n)<<(64-described.Size)>>(64-described.Size), 10), true
			}
			return strconv.FormatInt(n, 10), true
		})
	case sqldb.Bits:
		return fromInteger(func(n int64) (string, bool) {
			return string(binary.BigEndian.AppendUint64(nil, uint64(n))[8-(described.Size+7)/8:]), true
		})
	case sqldb.Float:
		return func(value any) (string, bool) {
			return sqldb.FormatFloat(reflect.ValueOf(value).Float(), described.Size), true
		}
	case sqldb.Decimal:
		return decimalFormatter(c, described)
	case sqldb.Date, sqldb.Time, sqldb.Timestamp, sqldb.Instant:
		return timeFormatter(described.Scale)
	case sqldb.Text:
		return d.textFormatter(c.charset)
	case sqldb.Bytes:
		if c.logType == 0 {
			return nil
		}
		return fromText(func(text string) (string, bool) {
			if described.Padded {
				return padded(text, described.Size), len(text) <= described.Size
			}
			return text, true
		})
	case sqldb.UUID:
		return fromText(func(text string) (string, bool) {
			id, err := uuid.FromBytes([]byte(padded(text, len(uuid.Nil))))
			return id.String(), err == nil
		})
	default:
		return nil
	}
}

// padded puts back the zero bytes that the log cuts from the end.
func padded(text string, size int) string {
	return text + strings.Repeat("\x00", max(0, size-len(text)))
}

func fromInteger(format func(int64) (string, bool)) formatter {
	return func(value any) (string, bool) {
		if n := reflect.ValueOf(value); n.CanInt() {
			return format(n.Int())
		}
		return "", false
	}
}

// fromText copies the text, which else would keep its whole event in memory.
func fromText(format func(string) (string, bool)) formatter {
	return func(value any) (string, bool) {
		switch value := value.(type) {
		case string:
			return format(strings.Clone(value))
		case []byte:
			return format(string(value))
		default:
			return "", false
		}
	}
}

func decimalFormatter(c column, described *sqldb.Column) formatter {
	width := 0
	if strings.Contains(c.fullType, "zerofill") {
		width = described.Size + min(described.Scale, 1)
	}
	return fromText(func(text string) (string, bool) { return strings.Repeat("0", max(0, width-len(text))) + text, true })
}

// timeFormatter gives every value the column's digits after the point, which the parser does not.
func timeFormatter(scale int) formatter {
	return fromText(func(text string) (string, bool) {
		whole, fraction, _ := strings.Cut(text, ".")
		if scale == 0 {
			return whole, true
		}
		return whole + "." + (fraction + "000000")[:scale], true
	})
}

// textFormatter knows UTF-8, and asks the server for the characters of a set that has one byte for each.
func (d describer) textFormatter(charset string) formatter {
	if strings.HasPrefix(charset, "utf8") || charset == "ascii" {
		return fromText(func(text string) (string, bool) { return text, utf8.ValidString(text) })
	}
	if len(d.catalog.Rows("SELECT 1 FROM information_schema.character_sets WHERE character_set_name = ? AND maxlen = 1", charset)) == 0 {
		return nil
	}
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	rows := d.catalog.Rows(fmt.Sprintf("SELECT CONVERT(X'%x' USING %s)", all, mysql.Dialect.Quote(charset)))
	if len(rows) == 0 || utf8.RuneCountInString(rows[0][0]) != len(all) {
		return nil
	}
	characters := []rune(rows[0][0])
	return fromText(func(text string) (string, bool) {
		return string(sqldb.Map([]byte(text), func(b byte) rune { return characters[b] })), true
	})
}

// memberFormatter is for an ENUM or a SET, whose members the log gives by number.
func memberFormatter(c column) formatter {
	// The catalogue escapes some characters, and has a question mark for those that it cannot show.
	if strings.ContainsAny(c.fullType, `\?`) || c.charset == "binary" || c.charset == "" {
		return nil
	}
	members := sqldb.Map(mysql.Listed(c.fullType), func(member schema.Tokens) string { return member.At(0).Text })
	if c.dataType == "enum" {
		// An invalid value is stored as 0.
		members = append([]string{""}, members...)
		return fromInteger(func(n int64) (string, bool) {
			if uint64(n) >= uint64(len(members)) {
				return "", false
			}
			return members[n], true
		})
	}
	if slices.Contains(members, "") {
		// The servers differ in where an empty member leaves a comma.
		return nil
	}
	return fromInteger(func(n int64) (string, bool) {
		var chosen []string
		for i, member := range members {
			if n>>i&1 == 1 {
				chosen = append(chosen, member)
			}
		}
		return strings.Join(chosen, ","), uint64(n)>>len(members) == 0
	})
}
