package item

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCause(t *testing.T) {
	// The messages of a line share a cause, and no two lines do.
	lines := [][]string{
		{`POST /users: 422: {"errors":{"email":["is taken"]}}`, `POST /users: 422: {"errors":{"email":["is taken"]}}`},
		{`PUT /users/7: 422: {"errors":{"email":["is taken"]}}`, `PUT /users/ann: 422: {"errors":{"email":["is taken"]}}`},
		{`POST /users: 422: {"errors":{"email":["is too long (at most 40)"]}}`},
		{`POST /users: 422: {"errors":{"phone":["is taken"]}}`},
		{`POST /users: 400: no`},
		{`POST /users: 403: no`},
		{`POST /users: 422: {"errors":[{"field":"line1","code":"invalid"}]}`},
		{`POST /users: 422: {"errors":[{"field":"line2","code":"invalid"}]}`},
		{`POST /users: 409: ann@example.com is taken`, `POST /users: 409: bo@example.org is taken`},
		{
			`POST /users: 400: {"message":"\"Ann\" is too short","request":"a1-ff","sent":{"name":"Ann","tags":["a"],"vip":true}}`,
			`POST /users: 400: {"message":"\"Bo\" is too short","request":"ee-07","sent":{"name":"Bo Li","tags":["b","c"],"vip":null}}`,
		},
		{`POST /users: 400: {"message":"\"Ann\" is not allowed","request":"a1-ff","sent":{"name":"Ann","tags":["a"],"vip":true}}`},
		{`column "name" is "Ann": too long`, `column "name" is "Bo \"B\" Li": too long`},
		{`column "city" is "Oslo": too long`},
		{`Key (name)=(Ann) already exists`, `Key (name)=(Bo) already exists`},
		{`Duplicate entry 'Ann' for key 'name'`, `Duplicate entry 'Bo' for key 'name'`},
		{`record {"id":3} was edited`, `record {"id":"x"} was edited`},
	}
	lineOf := map[Cause]int{}
	for i, messages := range lines {
		cause := Fail(Rejected, "%s", messages[0]).Cause()
		assert.NotContains(t, lineOf, cause, messages[0])
		lineOf[cause] = i
		for _, message := range messages[1:] {
			assert.Equal(t, cause, Fail(Rejected, "%s", message).Cause(), message)
		}
	}
}
