package apitest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
)

// Await is the `await` for Later.
const Await = `await: {key: .result.id,
	outcome: 'if .status == "done" then "ok" elif .status == "failed" then error(.result.error) else "retry" end'}`

// A task is a call that is carried out when it is first polled.
type task struct {
	call  *Call
	once  sync.Once
	reply *httptest.ResponseRecorder
}

// Later is a hook that answers each call but a GET with 202, and with the Location of a task.
// The task has the status "done" or "failed", and the call's reply in `result`.
func Later(c *Call) {
	a := c.api
	number, polls := strings.CutPrefix(c.URL.Path, "/tasks/")
	switch {
	case polls:
		a.poll(c, number)
	case c.Method == http.MethodGet:
		c.Apply()
	default:
		a.mu.Lock()
		a.tasks = append(a.tasks, &task{call: c})
		number = strconv.Itoa(len(a.tasks))
		a.mu.Unlock()
		c.Answer(http.StatusAccepted, `{"id":`+number+`}`, "Location", "/tasks/"+number)
	}
}

func (a *API) poll(c *Call, number string) {
	n, _ := strconv.Atoi(number)
	a.mu.Lock()
	tasks := a.tasks
	a.mu.Unlock()
	if n < 1 || n > len(tasks) {
		c.Answer(http.StatusNotFound, "")
		return
	}
	t := tasks[n-1]
	t.once.Do(func() {
		// The server still owns the request that it has answered.
		later := &Call{Request: httptest.NewRequest(t.call.Method, t.call.RequestURI, nil), Text: t.call.Text, api: a}
		t.reply = later.Quietly()
	})
	status := "done"
	if t.reply.Code/100 != 2 {
		status = "failed"
	}
	c.Answer(http.StatusOK, fmt.Sprintf(`{"status":%q,"result":%s}`, status, cmp.Or(t.reply.Body.String(), "null")))
}
