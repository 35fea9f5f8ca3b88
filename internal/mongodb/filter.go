package mongodb

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/jetferry/jetferry/connector"
)

// A filter is a source's query, with its placeholders still in it.
type filter struct {
	query        bson.D
	placeholders []string
}

// placeholderPrefix starts the string that stands for a placeholder in a parsed query.
const placeholderPrefix = "\x00placeholder:"

var (
	stringOrPlaceholder = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\{[\pL_][\pL\pN_ .-]*\}`)
	placeholderInText   = regexp.MustCompile(`\{([\pL_][\pL\pN_ .-]*)\}`)

	errMisplaced = errors.New("has a placeholder where it cannot be bound as a value; " +
		"compare a field with it, directly or by $eq, $ne, $gt, $gte, $lt, $lte, $in or $nin, and inside nothing but $and, $or and $nor")
)

// parseFilter reads Extended JSON in which {name} or "{name}" may stand for a value.
func parseFilter(text string, role connector.Role) (filter, error) {
	f := filter{query: bson.D{}}
	if text == "" {
		return f, nil
	}
	var misused error
	text = stringOrPlaceholder.ReplaceAllStringFunc(text, func(token string) string {
		match := placeholderInText.FindStringSubmatch(token)
		switch {
		case match == nil:
		case !role.Fills(match[1]):
			if token == match[0] {
				misused = fmt.Errorf("has %s, which this source is not given", token)
			}
		case token == match[0] || token == `"`+match[0]+`"`:
			if !slices.Contains(f.placeholders, match[1]) {
				f.placeholders = append(f.placeholders, match[1])
			}
			quoted, _ := connector.Encode(placeholderPrefix + match[1])
			return string(quoted)
		case !strings.Contains(token, `\\p`+match[0]) && !strings.Contains(token, `\\P`+match[0]):
			// \p{L} is a class in a regular expression.
			misused = fmt.Errorf("has %s inside a longer string; a placeholder must be a whole value", match[0])
		}
		return token
	})
	if misused != nil {
		return f, misused
	}
	// The driver would pass over anything after the first value.
	decoded, err := connector.Decode([]byte(text))
	if _, isObject := decoded.(connector.Object); err == nil && !isObject {
		err = fmt.Errorf("it is %s", connector.Preview(decoded))
	}
	if err == nil {
		err = bson.UnmarshalExtJSON([]byte(text), false, &f.query)
	}
	if err != nil {
		return f, fmt.Errorf(`is not an object in Extended JSON, such as '{"status": "paid"}': %w`, err)
	}
	examples := connector.Object{}
	for _, name := range f.placeholders {
		examples[name] = "example"
	}
	if slices.Contains(f.placeholders, connector.Keys) && role == connector.JoinSource {
		examples[connector.Keys] = connector.List{}
	}
	_, err = bind(f.query, examples)
	return f, err
}

func placeholderName(v any) (string, bool) {
	text, _ := v.(string)
	return strings.CutPrefix(text, placeholderPrefix)
}

func holdsPlaceholder(v any) bool {
	switch v := v.(type) {
	case bson.D:
		return slices.ContainsFunc(v, func(e bson.E) bool { return holdsPlaceholder(e.Key) || holdsPlaceholder(e.Value) })
	case bson.A:
		return slices.ContainsFunc(v, holdsPlaceholder)
	}
	// This also finds one inside a regular expression or code.
	return strings.Contains(fmt.Sprint(v), placeholderPrefix)
}

func one(name string, v any) bson.D { return bson.D{{Key: name, Value: v}} }

// bind gives a query with values in place of its placeholders.
func bind(query bson.D, values connector.Object) (bson.D, error) {
	if !holdsPlaceholder(query) {
		return query, nil
	}
	var all bson.A
	for _, e := range query {
		clauses, err := bindClause(e, values)
		if err != nil {
			return nil, err
		}
		all = append(all, clauses...)
	}
	return one("$and", all), nil
}

// bindClause gives the queries that must all hold for one field of a query.
func bindClause(e bson.E, values connector.Object) (bson.A, error) {
	switch {
	case holdsPlaceholder(e.Key):
		return nil, errMisplaced
	case !holdsPlaceholder(e.Value):
		return bson.A{bson.D{e}}, nil
	case e.Key == "$and" || e.Key == "$or" || e.Key == "$nor":
		return bindLogical(e, values)
	case strings.HasPrefix(e.Key, "$"):
		return nil, errMisplaced
	}
	operators, ok := e.Value.(bson.D)
	if !ok {
		operators = one("$eq", e.Value)
	}
	var clauses bson.A
	var constant bson.D
	for _, operator := range operators {
		if !holdsPlaceholder(bson.D{operator}) {
			constant = append(constant, operator)
			continue
		}
		clause, err := compare(e.Key, operator, values)
		if err != nil {
			return nil, err
		}
		clauses = append(clauses, clause)
	}
	if constant != nil {
		clauses = append(clauses, one(e.Key, constant))
	}
	return clauses, nil
}

func bindLogical(e bson.E, values connector.Object) (bson.A, error) {
	list, ok := e.Value.(bson.A)
	if !ok {
		return nil, errMisplaced
	}
	bound := make(bson.A, len(list))
	for i, element := range list {
		query, ok := element.(bson.D)
		if !ok {
			return nil, errMisplaced
		}
		var err error
		bound[i], err = bind(query, values)
		if err != nil {
			return nil, err
		}
	}
	return bson.A{one(e.Key, bound)}, nil
}

// compare gives the query for one operator whose operand is a placeholder.
func compare(field string, operator bson.E, values connector.Object) (bson.D, error) {
	name, ok := placeholderName(operator.Value)
	if !ok {
		return nil, errMisplaced
	}
	operands := []any{values[name]}
	takesList := operator.Key == "$in" || operator.Key == "$nin"
	switch list := values[name].(type) {
	case connector.List:
		if !takesList {
			return nil, fmt.Errorf(`has {%s}, which is a list; write {"$in": {%[1]s}}`, name)
		}
		operands = list
	case []any:
		if takesList {
			operands = list
		}
	}
	readings := bson.A{}
	for _, operand := range operands {
		more, err := readingsOf(operand)
		if err != nil {
			return nil, fmt.Errorf("{%s} is %s; %w", name, connector.Preview(operand), err)
		}
		readings = append(readings, more...)
	}
	switch operator.Key {
	case "$eq", "$in":
		return one(field, one("$in", readings)), nil
	case "$ne", "$nin":
		return one(field, one("$nin", readings)), nil
	case "$gt", "$gte", "$lt", "$lte":
		return inRange(field, operator.Key, readings, operands[0]), nil
	}
	return nil, errMisplaced
}

// inRange asks for each reading by itself, since the server compares only values of one type.
func inRange(field, operator string, readings bson.A, operand any) bson.D {
	text, _ := connector.Text(operand)
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		readings = append(readings, bson.Timestamp{T: uint32(n >> 32), I: uint32(n)})
	}
	if len(readings) == 0 {
		return one(field, one("$in", readings))
	}
	either := make(bson.A, len(readings))
	for i, reading := range readings {
		either[i] = one(field, one(operator, reading))
	}
	return one("$or", either)
}

// readingsOf lists the BSON values that a mapping would see as v, which has lost its type on the way.
// As in a join, 7 and "7" are the same, and null matches nothing.
func readingsOf(v any) (readings bson.A, _ error) {
	switch v := v.(type) {
	case nil:
		return nil, nil
	case bool:
		return bson.A{v}, nil
	case connector.Bytes:
		return binaryReadings(string(v)), nil
	}
	text, ok := connector.Text(v)
	if !ok {
		return nil, errors.New("only a string, a number or a boolean can be bound")
	}
	parsers := []parser{parseString, parseObjectID, parseTruncatedDate}
	if isJSONNumber(text) && canonicalNumber(text) == text {
		// A double and a decimal with the same digits are not equal.
		parsers = append(parsers, parseNumber, parseDecimal)
	}
	if strings.Contains(text, "-") {
		parsers = append(parsers, parseUUID)
	}
	for _, parse := range parsers {
		if reading, err := parse(text); err == nil {
			readings = append(readings, rawValue(reading))
		}
	}
	if len(text) == base64.StdEncoding.EncodedLen(16) && strings.HasSuffix(text, "==") {
		readings = append(readings, binaryReadings(text)...)
	}
	return readings, nil
}

// binaryReadings takes 16 bytes for an old or a new UUID too.
func binaryReadings(text string) (readings bson.A) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil
	}
	readings = bson.A{bson.Binary{Data: data}}
	if len(data) == 16 {
		readings = append(readings, bson.Binary{Subtype: bson.TypeBinaryUUIDOld, Data: data}, bson.Binary{Subtype: bson.TypeBinaryUUID, Data: data})
	}
	return readings
}
