package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDashboardGroupsTheCausesPastItsLimitAsOne(t *testing.T) {
	t.Parallel()
	document, _ := people(23, "Ada")
	r := newRig(t, document)
	r.api.onPut(func(c *call) {
		n, _ := strconv.Atoi(c.id)
		c.refuse(http.StatusUnprocessableEntity, strings.Repeat("x", n))
	})
	r.jetferry("run").is(3, counts{"failed": 23})
	d := r.dashboard()
	var overview struct {
		Migrations []struct {
			Causes []struct {
				ID, Message string
				Count       int
			}
		}
	}
	await(t, "the causes", func() bool {
		require.NoError(t, json.Unmarshal([]byte(d.answers(200, "GET", "/api/overview", "")), &overview))
		return len(overview.Migrations[0].Causes) > 0
	})
	causes := overview.Migrations[0].Causes
	assert.Len(t, causes, 21)
	assert.Equal(t, "3 other causes", fmt.Sprint(causes[0].Count, " ", causes[0].Message))
	page := d.answers(200, "GET", "/api/migrations/m/cause?skip=0&id="+causes[0].ID, "")
	assert.Equal(t, 3, strings.Count(page, "422: x"), "each item keeps its own message")
}
