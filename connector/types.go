package connector

import "github.com/jetferry/jetferry/internal/item"

// Types says what the values of a row stand for, so that "AP8Q" can arrive in another database as
// text or as three bytes. It travels beside the item: jq and the item's version see only plain JSON.
//
// It is the text of a JSON value in the shape of the row, or empty if nothing is known:
//
//	{"id":"uuid","scans":"bytes[]","lines":{"sku":"text"},"pair":["date",null]}
//
// A string names the type of the value in its place. With [] at its end, it names that of each
// element of an array. An object also describes each element of an array, and null says nothing.
//
// A type is a class, such as [ClassText], and may have a detail in brackets, as in "text(objectId)".
// A destination that does not know the detail goes by the class.
type Types = item.Types

// Typed is an item with its Types, in the fields Value and Types. Its method Origins gives an
// index whose method Of(text) finds the type of a string after jq has renamed or moved it.
type Typed = item.Typed

// The classes that most databases have, each with the string in which its values travel.
// docs/sql-types.md lists the others, whose strings can be taken as text.
const (
	ClassText      = "text"
	ClassNumber    = "number"    // "NaN", "Infinity" or "-Infinity"; any other is a JSON number
	ClassBytes     = "bytes"     // base64
	ClassUUID      = "uuid"      // in lower case, with hyphens
	ClassDate      = "date"      // "2024-07-01"
	ClassTimestamp = "timestamp" // "2024-07-01T09:30:00.123456"
	ClassInstant   = "instant"   // "2024-07-01T09:30:00Z"
	ClassJSON      = "json"      // the value of a JSON column
)

// Under SourceEnv.OnlyTyped, a source may give a value that plain JSON would change as a mark: an
// object with one of these as its only field, in a place for which Types names a class.
// Anywhere else, such an object is data.
const (
	// MarkText holds the database's text of the value. In [ClassJSON] that is JSON, such as "null".
	MarkText = "jetferry:text"
	// MarkBytes holds the base64 of bytes in a column of another class.
	MarkBytes = "jetferry:bytes"
)
