package definition_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSettingsForExistingRecordsThatCannotWork(t *testing.T) {
	const owned = "\n        owned: true"
	for beside, want := range map[string]string{
		"existing: skip":                             "it must be update, keep or fail",
		"existing: keep" + owned:                     "existing needs the records to be read",
		"create_only: [pin]" + owned:                 "create_only needs the records to be read",
		"remember: [url]" + owned:                    "remember needs the records to be read",
		"create_only: [id]":                          `has the key field "id"`,
		"ignore_case: true":                          "needs `match`",
		"remember: [pin]\n        write_only: [pin]": "says cannot be read",
	} {
		_, err := parseWith(withHTTP("", beside), nil)
		assert.ErrorContains(t, err, want)
	}
}
