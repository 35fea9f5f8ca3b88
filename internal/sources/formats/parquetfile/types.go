package parquetfile

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A converter turns a stored value into the JSON value that a database column of its type gives.
// Its error fails one row.
type converter func(stored []byte) (any, error)

// logicalType gives a column's annotation. Older files have only a converted type, which it translates.
func logicalType(e *format.SchemaElement) any {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum:
		return &format.StringType{}
	case deprecated.Json:
		return &format.JsonType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{IsSigned: false}
	case deprecated.Interval:
		return intervalType{}
	}
	return nil
}

type intervalType struct{}

// maxDigits is far above the 76 that Arrow's widest decimal has.
const maxDigits = 1000

// A valueType says how a column's values are read, and what they mean to a database.
type valueType struct {
	convert converter
	class   sqldb.Class
}

// typeOf gives a column's valueType. width is the size of a stored value, or 0 if that varies.
func typeOf(e *format.SchemaElement, width int) (valueType, error) {
	integer := e.Type.V == format.Int32 || e.Type.V == format.Int64
	found, fits := physical[e.Type.V], true
	switch t := logicalType(e).(type) {
	case *format.StringType, *format.EnumType:
		found = valueType{text, sqldb.ClassText}
	case *format.JsonType:
		found = valueType{document, sqldb.ClassJSON}
	case *format.UUIDType:
		found, fits = valueType{uuidText, sqldb.ClassUUID}, width == 16
	case *format.DecimalType:
		found, fits = valueType{decimal(t.Scale, integer), sqldb.ClassNumber}, t.Scale >= -maxDigits && t.Scale <= maxDigits
	case *format.IntType:
		fits = integer
		if !t.IsSigned {
			found.convert = unsignedInteger
		}
	case *format.Float16Type:
		found, fits = valueType{halfFloat, sqldb.ClassNumber}, width == 2
	case *format.DateType:
		found, fits = valueType{date, sqldb.ClassDate}, width == 4
	case *format.TimeType:
		found, fits = valueType{timeOfDay(unitOf(t.Unit)), sqldb.ClassTime}, integer && unitOf(t.Unit) > 0
	case *format.TimestampType:
		found, fits = valueType{timestamp(unitOf(t.Unit), t.IsAdjustedToUTC), sqldb.ClassTimestamp}, width == 8 && unitOf(t.Unit) > 0
		if t.IsAdjustedToUTC {
			found.class = sqldb.ClassInstant
		}
	case intervalType:
		found, fits = valueType{interval, sqldb.ClassInterval}, width == 12
	}
	if !fits {
		return found, errors.New("its annotation does not fit its type")
	}
	return found, nil
}

// physical says how a column with no annotation is read.
var physical = map[format.Type]valueType{
	format.Boolean:           {boolean, sqldb.ClassBoolean},
	format.Int32:             {signedInteger, sqldb.ClassNumber},
	format.Int64:             {signedInteger, sqldb.ClassNumber},
	format.Int96:             {int96, sqldb.ClassTimestamp},
	format.Float:             {floatingPoint, sqldb.ClassNumber},
	format.Double:            {floatingPoint, sqldb.ClassNumber},
	format.ByteArray:         {inBase64, sqldb.ClassBytes},
	format.FixedLenByteArray: {inBase64, sqldb.ClassBytes},
}

func boolean(b []byte) (any, error) { return b[0] != 0, nil }

func inBase64(b []byte) (any, error) { return base64.StdEncoding.EncodeToString(b), nil }

func uuidText(b []byte) (any, error) { return uuid.UUID(b).String(), nil }

func floatingPoint(b []byte) (any, error) {
	if len(b) == 4 {
		return float(float64(math.Float32frombits(uint32(unsigned(b)))), 32), nil
	}
	return float(math.Float64frombits(unsigned(b)), 64), nil
}

// unsigned and signed read four or eight bytes.
func unsigned(b []byte) uint64 {
	if len(b) == 4 {
		return uint64(binary.LittleEndian.Uint32(b))
	}
	return binary.LittleEndian.Uint64(b)
}

func signed(b []byte) int64 {
	if len(b) == 4 {
		return int64(int32(unsigned(b)))
	}
	return int64(unsigned(b))
}

func signedInteger(b []byte) (any, error) { return json.Number(strconv.FormatInt(signed(b), 10)), nil }

func unsignedInteger(b []byte) (any, error) {
	return json.Number(strconv.FormatUint(unsigned(b), 10)), nil
}

func text(b []byte) (any, error) {
	if !utf8.Valid(b) {
		return nil, errors.New("the text is not UTF-8")
	}
	return string(b), nil
}

func document(b []byte) (any, error) {
	v, err := item.Decode(b)
	if err != nil {
		return nil, fmt.Errorf("it is not usable JSON: %w", err)
	}
	return v, nil
}

func decimal(scale int32, integer bool) converter {
	return func(b []byte) (any, error) {
		if integer {
			return json.Number(apd.New(signed(b), -scale).Text('f')), nil
		}
		if len(b) > maxDigits {
			return nil, errors.New("the decimal is longer than the limit of 1,000 bytes")
		}
		// The bytes are in two's complement, the highest first.
		unscaled := new(big.Int).SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return json.Number(apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(unscaled), -scale).Text('f')), nil
	}
}

func float(f float64, bits int) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return json.Number(jsontext.AppendFloat(nil, f, bits))
}

// halfFloat reads a sign, five bits of exponent and ten of fraction.
func halfFloat(b []byte) (any, error) {
	bits := int(binary.LittleEndian.Uint16(b))
	exponent, fraction := bits>>10&31, bits&1023
	f := math.Ldexp(float64(1024+fraction), exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(float64(fraction), -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		f = math.NaN()
	}
	if bits>>15 == 1 {
		f = -f
	}
	return float(f, 64), nil
}
