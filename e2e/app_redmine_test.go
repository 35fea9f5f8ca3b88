package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A redmine answers as Redmine 5.0 does for one project, with pages of at most 25 issues.
type redmine struct {
	URL string

	mu       sync.Mutex
	issues   map[int]*redmineIssue
	versions []*redmineVersion
	lastID   int // of notes and attachments
}

const redmineKey = "redmine-api-key"

type redmineName struct {
	Name string `json:"name"`
}

type redmineVersion struct {
	ID          int    `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Status      string `json:"status"`
}

type redmineIssue struct {
	ID      int         `json:"id"`
	Tracker redmineName `json:"tracker"`
	Status  struct {
		Closed bool `json:"is_closed"`
	} `json:"status"`
	Category    *redmineName        `json:"category,omitempty"`
	Version     *redmineVersion     `json:"fixed_version,omitempty"`
	Subject     string              `json:"subject"`
	Description *string             `json:"description"`
	Private     bool                `json:"is_private"`
	Attachments []redmineAttachment `json:"attachments,omitzero"`
	Journals    []redmineJournal    `json:"journals,omitzero"`
}

type redmineJournal struct {
	ID      int         `json:"id"`
	User    redmineName `json:"user"`
	Notes   string      `json:"notes"`
	Created string      `json:"created_on"`
	Private bool        `json:"private_notes"`
}

type redmineAttachment struct {
	ID       int    `json:"id"`
	Filename string `json:"filename"`
	content  string
}

// newRedmine has 60 public issues with numbers up to 65. Titles, notes and the names of files repeat.
func newRedmine(t *testing.T) *redmine {
	r := &redmine{issues: map[int]*redmineIssue{}, versions: []*redmineVersion{
		{1, "1.0", "", "closed"}, {2, "1.0 (patch)", "Fixes & docs", "locked"}, {3, "Später", "", "open"},
	}}
	categories := []string{"C++", "C#", "Needs review", "needs review", "Übersetzung", "Build, test & ship"}
	for id := 1; id <= 65; id++ {
		if !slices.Contains([]int{1, 17, 18, 40}, id) {
			issue := r.add(id)
			if id%7 < len(categories) {
				issue.Category = &redmineName{categories[id%7]}
			}
		}
	}
	r.issues[23].Private = true
	r.issues[11].Journals[1].Private = true
	r.issues[11].Journals[2].Notes = "" // as for a change of status

	mux := http.NewServeMux()
	mux.HandleFunc("GET /projects/demo-project/issues.json", r.list)
	mux.HandleFunc("GET /projects/demo-project/versions.json", func(w http.ResponseWriter, _ *http.Request) {
		replyJSON(w, map[string]any{"versions": r.versions, "total_count": len(r.versions)})
	})
	mux.HandleFunc("GET /issues/{file}", r.show)
	mux.HandleFunc("GET /attachments/download/{id}", r.download)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-Redmine-API-Key") != redmineKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.edit(func() { mux.ServeHTTP(w, request) })
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r *redmine) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *redmine) add(id int) *redmineIssue {
	issue := &redmineIssue{
		ID: id, Tracker: redmineName{[]string{"Bug", "Feature", "Support"}[id%3]}, Subject: fmt.Sprint("Export fails at step ", id%9),
		Attachments: []redmineAttachment{}, Journals: []redmineJournal{},
	}
	issue.Status.Closed = id%5 == 0
	if id%6 != 0 {
		issue.Description = new(fmt.Sprintf("Seen %d times.\r\n\r\n<b>Größe</b> & \"quotes\" 😀", id))
	}
	if id%4 < len(r.versions) {
		issue.Version = r.versions[id%4]
	}
	for _, text := range []string{"+1", "+1", "Fixed in *main*.\r\n"}[:id%4] {
		r.addNote(issue, text)
	}
	if id%6 == 2 {
		r.attach(issue, "log.txt", "log.txt", "Größe (1).png")
	}
	r.issues[id] = issue
	return issue
}

func (r *redmine) addNote(issue *redmineIssue, text string) {
	r.lastID++
	issue.Journals = append(issue.Journals, redmineJournal{ID: r.lastID, User: redmineName{"Redmine Admin"}, Notes: text, Created: "2024-03-01T09:30:00Z"})
}

func (r *redmine) attach(issue *redmineIssue, names ...string) {
	for _, name := range names {
		r.lastID++
		issue.Attachments = append(issue.Attachments, redmineAttachment{r.lastID, name, strings.Repeat(fmt.Sprint("file ", r.lastID, "\n"), 3)})
	}
}

func replyJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

func (r *redmine) list(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	number := func(name string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(query.Get(name), ">="))
		return n
	}
	found := []redmineIssue{}
	for _, id := range slices.Sorted(maps.Keys(r.issues)) {
		issue := *r.issues[id]
		issue.Journals = nil
		if query.Get("include") != "attachments" {
			issue.Attachments = nil
		}
		hidden := issue.Status.Closed && query.Get("status_id") != "*" || issue.Private && query.Get("is_private") == "0"
		if !hidden && id >= number("issue_id") {
			found = append(found, issue)
		}
	}
	if query.Get("sort") != "id" {
		slices.Reverse(found)
	}
	offset, limit := number("offset"), min(cmp.Or(number("limit"), 25), 25)
	page := found[min(offset, len(found)):min(offset+limit, len(found))]
	replyJSON(w, map[string]any{"issues": page, "total_count": len(found), "offset": offset, "limit": limit})
}

func (r *redmine) show(w http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(strings.TrimSuffix(request.PathValue("file"), ".json"))
	if r.issues[id] == nil {
		http.NotFound(w, request)
		return
	}
	issue := *r.issues[id]
	issue.Attachments = nil
	if request.URL.Query().Get("include") != "journals" {
		issue.Journals = nil
	}
	replyJSON(w, map[string]any{"issue": issue})
}

func (r *redmine) download(w http.ResponseWriter, request *http.Request) {
	for _, issue := range r.issues {
		for _, file := range issue.Attachments {
			if strconv.Itoa(file.ID) == request.PathValue("id") {
				w.Header().Set("Content-Disposition", "attachment")
				_, _ = fmt.Fprint(w, file.content)
				return
			}
		}
	}
	http.NotFound(w, request)
}
