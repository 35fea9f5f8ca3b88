package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/apptest"
)

const writeRequests = "^(POST|PUT|PATCH|DELETE) "

// A giteaRig is the recipe, between a model of Redmine and a new repository of a real Gitea.
type giteaRig struct {
	*project
	*killer
	source *redmine
	site   *apptest.Gitea
	client apptest.Client
	repo   string
}

func newGiteaRig(t *testing.T) giteaRig {
	needsApps(t)
	site, source, k := apptest.StartGitea(t), newRedmine(t), newKiller(t)
	repo := "/repos/" + site.User + "/moved"
	site.Client(t).JSON("POST", "/user/repos", `{"name": "moved"}`, nil)
	p := appProject(t, "gitea", "REDMINE="+source.URL, "PROJECT=demo-project", "REDMINE_KEY="+redmineKey, "REPO="+k.proxy(site.API)+repo, "GITEA_TOKEN="+site.Token)
	return giteaRig{p, k, source, site, site.Client(t), repo}
}

// giteaData is what a repository holds, as lines.
type giteaData struct {
	issues, labels, issueLabels, milestones, comments, attachments []string
	files                                                          int
}

func (r giteaRig) stored(t *testing.T) giteaData {
	rows := r.site.DB.Rows
	data := giteaData{
		issues: rows(`SELECT i."index", i.name, i.content, i.is_closed, coalesce(m.name, '-') FROM issue i
			LEFT JOIN milestone m ON m.id = i.milestone_id ORDER BY i."index"`),
		labels: rows("SELECT lower(name), color FROM label ORDER BY 1"),
		issueLabels: rows(`SELECT i."index", lower(l.name) FROM issue_label x
			LEFT JOIN issue i ON i.id = x.issue_id LEFT JOIN label l ON l.id = x.label_id ORDER BY 1, 2`),
		milestones: rows("SELECT name, content, is_closed FROM milestone ORDER BY name"),
		// The other types are events, such as a new label.
		comments: rows(`SELECT i."index", c.content FROM comment c LEFT JOIN issue i ON i.id = c.issue_id WHERE c.type = 0 ORDER BY 1, c.id`),
	}
	for _, row := range rows(`SELECT a.uuid, i."index", a.name FROM attachment a LEFT JOIN issue i ON i.id = a.issue_id`) {
		uuid, rest, _ := strings.Cut(row, "|")
		data.attachments = append(data.attachments, rest+"|"+string(r.site.Attachment(t, uuid)))
	}
	slices.Sort(data.attachments)
	data.files = len(must(fs.Glob(os.DirFS(r.site.Attachments), "?/?/*")))
	return data
}

// wanted is what the source should become in a repository that had these labels, with numbers up to last.
func (r giteaRig) wanted(labels []string, last int) giteaData {
	data := giteaData{labels: slices.Clone(labels)}
	bit := map[bool]int{true: 1}
	for _, v := range r.source.versions {
		data.milestones = append(data.milestones, fmt.Sprintf("%s|%s|%d", v.Name, v.Description, bit[v.Status == "closed"]))
	}
	for number := 1; number <= last; number++ {
		issue := r.source.issues[number]
		if issue == nil || issue.Private {
			data.issues = append(data.issues, fmt.Sprintf("%d|(unused number)|\n\n<!-- redmine %[1]d -->|1|-", number))
			continue
		}
		body, milestone, names := "", "-", []string{issue.Tracker.Name}
		if issue.Description != nil {
			body = *issue.Description
		}
		if issue.Version != nil {
			milestone = issue.Version.Name
		}
		if issue.Category != nil {
			names = append(names, issue.Category.Name)
		}
		data.issues = append(data.issues, fmt.Sprintf("%d|%s|%s\n\n<!-- redmine %d -->|%d|%s", number, issue.Subject, body, number, bit[issue.Status.Closed], milestone))
		for _, name := range names {
			// SQLite's lower() changes only ASCII, and no name here has a capital after its first letter.
			name = strings.ReplaceAll(strings.ToLower(name), "ü", "Ü")
			data.issueLabels = append(data.issueLabels, fmt.Sprintf("%d|%s", number, name))
			if !slices.ContainsFunc(data.labels, func(row string) bool { return strings.HasPrefix(row, name+"|") }) {
				data.labels = append(data.labels, name+"|#cccccc")
			}
		}
		for _, note := range issue.Journals {
			if note.Notes != "" && !note.Private {
				data.comments = append(data.comments, fmt.Sprintf("%d|Redmine Admin wrote on %s:\n\n%s\n\n<!-- redmine %d -->", number, note.Created, note.Notes, note.ID))
			}
		}
		for _, file := range issue.Attachments {
			data.attachments = append(data.attachments, fmt.Sprintf("%d|%d-%s|%s", number, file.ID, file.Filename, file.content))
		}
	}
	data.files = len(data.attachments)
	return data
}

func (r giteaRig) holds(t *testing.T, want giteaData) {
	t.Helper()
	got := r.stored(t)
	assert.Equal(t, want.issues, got.issues)
	assert.Equal(t, want.comments, got.comments)
	assert.ElementsMatch(t, want.labels, got.labels)
	assert.ElementsMatch(t, want.issueLabels, got.issueLabels)
	assert.ElementsMatch(t, want.milestones, got.milestones)
	assert.ElementsMatch(t, want.attachments, got.attachments)
	assert.Equal(t, want.files, got.files, "files on disk")
	require.False(t, t.Failed())
}

func TestAppGitea(t *testing.T) {
	r := newGiteaRig(t)
	p, k := r.project, r.killer
	// Gitea lists labels by name, 30 to a page, so BUG is on the second.
	for i := range 35 {
		r.client.JSON("POST", r.repo+"/labels", fmt.Sprintf(`{"name": "area %d", "color": "00aa00"}`, i), nil)
		r.client.JSON("POST", r.repo+"/labels", fmt.Sprintf(`{"name": "Arch %d", "color": "0000aa"}`, i), nil)
	}
	r.client.JSON("POST", r.repo+"/labels", `{"name": "BUG", "color": "ee0000"}`, nil)
	before, labelsBefore := r.stored(t), r.site.DB.Rows("SELECT id, name, color, num_issues FROM label")
	want := r.wanted(before.labels, 65)

	assert.Empty(t, k.during(writeRequests, func() {
		p.jetferry("check").exits(0)
		p.jetferry("run", "--plan").is(0, counts{"created": 7, "unchanged": 2, "repeats": 102}, counts{"created": 3}, counts{"created": 65}, counts{"created": 60},
			counts{"created": len(want.comments), "skipped": 2}, counts{"created": len(want.attachments)})
	}))

	k.kill(p, killPoint{"POST .*/labels$", 4, false}, "run", "labels")
	k.kill(p, killPoint{"POST .*/labels$", 1, true}, "run", "labels")
	k.kill(p, killPoint{"POST .*/milestones$", 3, false}, "run")
	k.kill(p, killPoint{"POST .*/issues$", 1, false}, "run")
	k.kill(p, killPoint{"POST .*/issues$", 20, true}, "run")
	k.kill(p, killPoint{"POST .*/issues$", 20, false}, "run")
	k.kill(p, killPoint{"PUT .*/labels$", 10, true}, "run", "issues", "issue_labels")
	k.kill(p, killPoint{"POST .*/assets$", 5, true}, "run", "attachments")
	k.kill(p, killPoint{"POST .*/assets$", 3, false}, "run", "attachments")
	k.kill(p, killPoint{"POST .*/comments$", 20, true}, "run", "comments")
	k.kill(p, killPoint{"POST .*/comments$", 20, false}, "run")
	p.jetferry("run").exits(0)
	r.holds(t, want)
	assert.Empty(t, k.during(writeRequests, func() { p.jetferry("run").exits(0) }))

	r.source.edit(func() {
		issues := r.source.issues
		issues[2].Subject, issues[2].Status.Closed, issues[2].Version = "Export is slow", true, nil
		issues[5].Status.Closed, issues[5].Description = false, nil
		issues[7].Category, issues[7].Tracker.Name = &redmineName{"Ports"}, "Bug"
		issues[8].Category, issues[8].Attachments = nil, issues[8].Attachments[1:]
		r.source.attach(issues[9], "trace.log")
		issues[15].Journals[0].Notes = "+2"
		issues[19].Journals = issues[19].Journals[1:]
		r.source.addNote(issues[19], "+1")
		r.source.versions[2].Name, r.source.versions[2].Status = "2.0", "closed"
		for _, issue := range issues {
			if issue.Category != nil && issue.Category.Name == "C#" {
				issue.Category = nil
			}
		}
		// One has notes and files. The other is the newest, whose number must stay in use.
		delete(issues, 14)
		delete(issues, 65)
	})
	k.kill(p, killPoint{`PATCH .*/issues/\d+$`, 3, true}, "run", "--prune", "--full")
	k.kill(p, killPoint{"DELETE ", 5, true}, "run", "--prune", "--full")
	p.jetferry("run", "--prune", "--full").exits(0)
	r.holds(t, r.wanted(before.labels, 65))

	r.source.edit(func() { r.source.add(67) })
	p.jetferry("run").exits(0)
	r.holds(t, r.wanted(before.labels, 67))
	p.jetferry("verify").exits(0)

	assert.Empty(t, k.during(writeRequests, func() { p.jetferry("rollback", "--all", "--plan").exits(0) }))
	k.kill(p, killPoint{"DELETE .*/(comments|assets)/", 40, true}, "rollback", "--all")
	k.kill(p, killPoint{`DELETE .*/issues/\d+$`, 40, true}, "rollback", "--all")
	p.jetferry("rollback", "--all").exits(0)
	r.holds(t, before)
	assert.Equal(t, labelsBefore, r.site.DB.Rows("SELECT id, name, color, num_issues FROM label"))
	assert.Empty(t, r.site.DB.Rows("SELECT id FROM comment"))

	// Gitea has not taken the numbers back, which only a create shows.
	p.jetferry("run").exits(1).says(`the key {"number":68}`)
	assert.Len(t, r.stored(t).issues, 1)
	p.jetferry("rollback", "--all").exits(0)
	r.holds(t, before)
}

func TestAppGiteaMakesNoIssueWhereANumberIsTaken(t *testing.T) {
	r := newGiteaRig(t)
	r.client.JSON("POST", r.repo+"/issues", `{"title": "Opened in Gitea"}`, nil)
	before := r.stored(t).issues
	r.jetferry("run", "labels", "milestones", "issues").is(3, counts{"created": 8, "unchanged": 1, "repeats": 102}, counts{"created": 3}, counts{"failed": 65})
	assert.Equal(t, "conflict", r.items("issues", "--id", "1")[0].Error.Category)
	assert.Equal(t, before, r.stored(t).issues)
}
