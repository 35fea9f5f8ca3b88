package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/apptest"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A blog is a copy of the WordPress recipe, with its source loaded.
type blog struct {
	*project
	cms  *sqltest.DB
	site *apptest.WordPress
}

func newBlog(t *testing.T) *blog {
	p := appProject(t, "wordpress", "FIRST_PASSWORD=first-password-of-the-test")
	require.NoError(t, os.CopyFS(p.path("uploads"), os.DirFS("../examples/apps/wordpress/uploads")))
	p.write("cms.db", "")
	cms := sqltest.Open(t, "sqlite:"+p.path("cms.db"))
	cms.Exec(p.read("cms.sql"))
	return &blog{p, cms, apptest.StartWordPress(t)}
}

func TestAppWordPress(t *testing.T) {
	needsApps(t)
	b := newBlog(t)
	b.addRows()
	admin := b.site.Client(t)
	admin.JSON("POST", "/users", `{"username": "earlier", "email": "Editor.3@Example.org", "name": "Earlier Account", "password": "its-own", "roles": ["editor"]}`, nil)
	admin.JSON("POST", "/tags", `{"name": "SUMMER", "description": "Was here."}`, nil)
	admin.JSON("POST", "/tags", `{"name": "Seed > plant"}`, nil)
	admin.JSON("POST", "/categories", `{"name": "Garden", "description": "Was here."}`, nil)
	before := b.everything()
	const earlierAccount = "SELECT u.*, meta_key, meta_value FROM wp_users u JOIN wp_usermeta ON user_id = ID WHERE user_login = 'earlier' ORDER BY umeta_id"
	account := b.site.DB.Rows(earlierAccount)

	k := newKiller(t)
	b.project = b.with("WP="+k.proxy(b.withRivalEditor()), "WP_USER="+b.site.User, "WP_PASSWORD="+b.site.Password)
	kill := func(request string, within int, applied bool, args ...string) {
		t.Helper()
		k.kill(b.project, killPoint{request, within, applied}, args...)
	}
	coin := func() bool { return k.random.IntN(2) == 0 }
	writesNothing := func(args ...string) (r result) {
		t.Helper()
		require.Empty(t, k.during("^(POST|PUT|PATCH|DELETE)", func() { r = b.jetferry(args...).exits(0) }), args)
		return r
	}
	finishes := func(args ...string) {
		t.Helper()
		b.jetferry(args...).exits(0)
		b.holdsTheSource()
		require.Equal(t, account, b.site.DB.Rows(earlierAccount))
		for _, c := range writesNothing("run").summary() {
			require.Equal(t, c["read"], c["unchanged"])
		}
		writesNothing("verify")
	}

	writesNothing("check")
	writesNothing("run", "--plan")

	kill(`^POST /users\?`, 20, coin(), "run", "authors")
	kill(`^POST /categories\?`, 20, true, "run", "categories")
	kill(`^POST /tags\?`, 8, false, "run", "tags")
	kill(`^POST /media\?`, 20, true, "run", "media")
	kill(`^POST /posts\?`, 12, true, "run")
	kill(`^POST /posts/`, 2, coin(), "run")
	kill(`^POST /comments\?`, 12, true, "run")
	kill(`^POST /comments\?`, 12, false, "run")
	finishes("run")

	// Editor One chooses a password, which a new biography must not reset.
	admin.JSON("POST", "/users/"+b.site.DB.Rows("SELECT ID FROM wp_users WHERE user_login = 'editor1'")[0], `{"password": "chosen-since"}`, nil)
	const identities = "SELECT ID, user_pass FROM wp_users UNION SELECT term_id, name FROM wp_terms UNION SELECT ID, post_date FROM wp_posts WHERE post_type = 'post' ORDER BY 1, 2"
	kept := b.site.DB.Rows(identities)
	b.cms.Exec(
		"UPDATE authors SET bio = 'Now writes about bees.' WHERE id IN (1, 3)",
		`UPDATE posts SET title = 'Cleaning jars, revised', html = html || '<a href="/post/9">More</a>' WHERE id = 3`,
		"UPDATE posts SET slug = 'renamed' WHERE id = 11",
		"UPDATE categories SET parent_id = 1 WHERE id = 5",
		"DELETE FROM comments WHERE id = 3")
	b.write("uploads/2023/red tomato.png", greyPNG(255))
	writesNothing("run", "--prune", "--plan")
	kill(`^(POST|DELETE) /media`, 2, coin(), "run", "--prune")
	kill(`^POST /posts`, 2, true, "run", "--prune")
	finishes("run", "--prune")
	require.Equal(t, kept, b.site.DB.Rows(identities))

	b.cms.Exec("INSERT INTO tags VALUES (25, '"+rivalTag+"')", "INSERT INTO post_tags VALUES (1, 25)")
	finishes("run")

	writesNothing("rollback", "--all", "--plan")
	kill(`^DELETE /comments`, 30, coin(), "rollback", "--all")
	kill(`^(POST|DELETE) /posts`, 20, true, "rollback", "--all")
	kill(`^DELETE /(users|categories|tags|media)`, 60, true, "rollback", "--all")
	b.jetferry("rollback", "--all").exits(0)
	rival := b.site.DB.Rows("SELECT term_id FROM wp_terms WHERE name = '" + rivalTag + "'")
	require.Len(t, rival, 1)
	admin.JSON("DELETE", "/tags/"+rival[0]+"?force=true", "", nil)
	require.Equal(t, before, b.everything())
}

const rivalTag = "Breaking"

// withRivalEditor returns an address of the API at which someone else makes rivalTag just before
// jetferry does, so that jetferry's search has missed it and its create gives term_exists.
func (b *blog) withRivalEditor() string {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(b.site.API)))
	forward.ModifyResponse = func(reply *http.Response) error {
		// Links to further pages must stay at the proxy's origin.
		reply.Header.Set("Link", strings.ReplaceAll(strings.Join(reply.Header.Values("Link"), ", "), b.site.API, ""))
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if r.URL.Path == "/tags" && bytes.Contains(body, []byte(rivalTag)) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	b.t.Cleanup(server.Close)
	return server.URL
}

// greyPNG returns an image that is large enough for WordPress to make a thumbnail of it.
func greyPNG(shade int) string {
	picture := image.NewGray(image.Rect(0, 0, 160, 160))
	copy(picture.Pix, bytes.Repeat([]byte{byte(shade)}, len(picture.Pix)))
	var encoded strings.Builder
	_ = png.Encode(&encoded, picture) // Writes to memory do not fail.
	return encoded.String()
}

// addRows fills the source up to 24 rows of each kind and 60 comments, with what is awkward in real data.
func (b *blog) addRows() {
	numbers := func(from, to int, insert string) {
		b.cms.Exec(fmt.Sprintf("WITH RECURSIVE numbers(n) AS (SELECT %d UNION ALL SELECT n + 1 FROM numbers WHERE n < %d) %s FROM numbers", from, to, insert))
	}
	// WordPress has author 3 already, in another letter case.
	numbers(3, 24, "INSERT INTO authors SELECT n, 'editor' || n, 'editor.' || n || '@example.org', 'Editor ' || n, iif(n % 5, 'Biography ' || n, NULL)")
	// Parents come after their children.
	numbers(6, 24, "INSERT INTO categories SELECT n, iif(n < 21, n + 4, NULL), 'Topic ' || n")
	// WordPress has tag 5 already. Tags 6 and 7 want one slug.
	b.cms.Exec("INSERT INTO tags VALUES (5, 'Seed > plant'), (6, 'C++'), (7, 'C#'), (8, 'R&D'), (9, 'r&d'), (10, 'Crème brûlée'), (11, 'Cook''s tips')")
	numbers(12, 24, "INSERT INTO tags SELECT n, 'Tag ' || n")
	for n := 3; n <= 24; n++ {
		path := fmt.Sprintf("folder %d/%s.png", n, []string{"crème brûlée", "photo", "a & b (1)"}[n/3%3])
		b.write("uploads/"+path, greyPNG(n))
		b.cms.Exec(fmt.Sprintf("INSERT INTO media VALUES (%d, '%s', 'Shade %[1]d')", n, path))
	}
	// Posts link in rings of three, and to an earlier one. Post 4 links to itself too.
	numbers(4, 24, `INSERT INTO posts SELECT n, n - 1, n, iif(n % 4, n, 1), datetime('2022-01-01', n || ' days'), 'post-' || n, 'Q & A: “é” ' || n,
		format('<a href="/post/%d">Next</a> <a href="/post/%d">Back</a> <img src="/image/%d"> <img src="/image/%d"> C:\new 😀', iif(n % 3, n + 1, n - 2), iif(n = 4, 4, n / 4), n, n % 2 + 1)`)
	numbers(4, 24, "INSERT INTO post_tags SELECT n, n")
	numbers(4, 24, "INSERT INTO post_tags SELECT n, iif(n % 2, 1, 9)")
	// Four threads, in which all say the same, several in one second. Only their keys then tell their order.
	numbers(5, 60, `INSERT INTO comments SELECT n, 4 + n % 4, iif(n > 8 AND n % 3, n - 4, NULL), datetime('2024-10-01', (n / 12) || ' minutes'),
		'Reader ' || (n / 4), 'reader.' || (n / 4) || '@example.org', 'Me too & it''s <great>!'`)
}

// everything returns the site's content: its tables and uploads.
func (b *blog) everything() map[string][]string {
	all := map[string][]string{"uploads": b.uploads()}
	for _, table := range []string{"users", "terms", "termmeta", "term_taxonomy", "term_relationships", "posts", "postmeta", "comments", "commentmeta"} {
		all[table] = slices.Sorted(slices.Values(b.site.DB.Rows("SELECT * FROM wp_" + table)))
	}
	// WordPress notes there when the administrator's password was last used.
	all["usermeta"] = b.site.DB.Rows("SELECT * FROM wp_usermeta WHERE meta_key <> '_application_passwords' ORDER BY umeta_id")
	return all
}

func (b *blog) uploads() (paths []string) {
	require.NoError(b.t, fs.WalkDir(os.DirFS(b.site.Uploads), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// escapedSQL is an expression for a column's text as HTML.
func escapedSQL(column string) string {
	return "replace(replace(replace(" + column + ", '&', '&amp;'), '<', '&lt;'), '>', '&gt;')"
}

// holdsTheSource compares WordPress's own tables and files with the source. It does not ask jetferry for any key.
func (b *blog) holdsTheSource() {
	b.t.Helper()
	wp := b.site.DB
	same := func(what, inSource, inWordPress string) {
		b.t.Helper()
		assert.ElementsMatch(b.t, b.cms.Rows(inSource), wp.Rows(inWordPress), what)
	}
	same("authors", "SELECT login, email, name, coalesce(bio, '') FROM authors WHERE id <> 3",
		`SELECT user_login, user_email, display_name, meta_value FROM wp_users JOIN wp_usermeta ON user_id = ID AND meta_key = 'description'
		WHERE user_login NOT IN ('admin', 'earlier')`)

	sourcePaths := `WITH RECURSIVE paths(id, path) AS (SELECT id, name FROM categories WHERE parent_id IS NULL
		UNION ALL SELECT c.id, path || '/' || ` + escapedSQL("name") + ` FROM categories c JOIN paths p ON p.id = parent_id) `
	const wpPaths = `WITH RECURSIVE terms AS (SELECT * FROM wp_terms JOIN wp_term_taxonomy USING (term_id)),
		paths(id, link, path) AS (SELECT term_id, term_taxonomy_id, name FROM terms WHERE taxonomy = 'category' AND parent = 0
		UNION ALL SELECT term_id, term_taxonomy_id, concat(path, '/', name) FROM terms JOIN paths ON id = parent) `
	same("categories", sourcePaths+"SELECT path FROM paths UNION ALL SELECT 'Uncategorized'", wpPaths+"SELECT path FROM paths")
	tagName := "lower(" + escapedSQL("name") + ")"
	same("tags", "SELECT DISTINCT "+tagName+" FROM tags", wpPaths+"SELECT lower(name) FROM terms WHERE taxonomy = 'post_tag'")
	same("the tags of posts", "SELECT DISTINCT slug, "+tagName+" FROM post_tags JOIN posts p ON p.id = post_id JOIN tags t ON t.id = tag_id",
		wpPaths+`SELECT post_name, lower(name) FROM terms JOIN wp_term_relationships USING (term_taxonomy_id) JOIN wp_posts ON ID = object_id WHERE taxonomy = 'post_tag'`)

	const attachments = " FROM wp_posts LEFT JOIN wp_postmeta ON post_id = ID AND meta_key = '%s' WHERE post_type = 'attachment'"
	same("media", "SELECT 'image-' || id, alt FROM media", fmt.Sprintf("SELECT post_title, meta_value"+attachments, "_wp_attachment_image_alt"))
	var newURLs, files []string
	for _, row := range wp.Rows(fmt.Sprintf("SELECT substr(post_title, 7), meta_value"+attachments, "_wp_attached_file")) {
		id, file, _ := strings.Cut(row, "|")
		path := b.cms.Rows("SELECT path FROM media WHERE id = '" + id + "'")
		require.Len(b.t, path, 1, row)
		assert.Equal(b.t, b.read("uploads/"+path[0]), string(must(os.ReadFile(filepath.Join(b.site.Uploads, file)))), file)
		newURLs, files = append(newURLs, `"/image/`+id+`"`, `"`+b.site.URL+"/wp-content/uploads/"+file+`"`), append(files, file)
	}
	assert.ElementsMatch(b.t, files, slices.DeleteFunc(b.uploads(), func(path string) bool { return strings.Contains(path, "-150x150") }))

	for _, row := range b.cms.Rows("SELECT id, slug FROM posts") {
		id, slug, _ := strings.Cut(row, "|")
		for _, end := range []string{`"`, "#"} {
			newURLs = append(newURLs, `"/post/`+id+end, `"`+b.site.URL+"/"+slug+"/"+end)
		}
	}
	posts := b.cms.Rows(sourcePaths + `SELECT slug, title, 'publish', published, email, path, 'image-' || image_id, html
		FROM posts JOIN authors a ON a.id = author_id JOIN paths c ON c.id = category_id`)
	for i, post := range posts {
		posts[i] = strings.NewReplacer(newURLs...).Replace(post)
	}
	assert.ElementsMatch(b.t, posts, wp.Rows(wpPaths+`SELECT p.post_name, p.post_title, p.post_status, concat(p.post_date_gmt), lower(user_email), path, image.post_title, p.post_content
		FROM wp_posts p LEFT JOIN wp_users u ON u.ID = p.post_author
		LEFT JOIN (wp_term_relationships JOIN paths ON link = term_taxonomy_id) ON object_id = p.ID
		LEFT JOIN (wp_postmeta JOIN wp_posts image ON image.ID = meta_value AND meta_key = '_thumbnail_id') ON post_id = p.ID
		WHERE p.post_type = 'post' AND p.ID > 1`), "posts")

	assert.Equal(b.t, b.cms.Rows(`SELECT slug, c.written, c.name, c.email, `+escapedSQL("c.text")+`, 1, parent.written, parent.email
		FROM comments c JOIN posts p ON p.id = c.post_id LEFT JOIN comments parent ON parent.id = c.parent_id ORDER BY slug, c.written, c.id`),
		wp.Rows(`SELECT post_name, concat(c.comment_date_gmt), c.comment_author, c.comment_author_email, c.comment_content, c.comment_approved,
		concat(parent.comment_date_gmt), parent.comment_author_email
		FROM wp_comments c LEFT JOIN wp_posts ON ID = c.comment_post_ID LEFT JOIN wp_comments parent ON parent.comment_ID = c.comment_parent
		WHERE c.comment_ID > 1 ORDER BY post_name, c.comment_ID`), "comments, in the order of their keys")
	if b.t.Failed() {
		b.t.FailNow()
	}
}
