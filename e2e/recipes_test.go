package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A recipe is a copy of a folder of examples/, with a demo API of its own.
type recipe struct {
	*project
	server *process
	url    string
}

// recipes has a test for each folder. Each starts with nothing migrated, and ends by rolling back.
var recipes = map[string]func(r recipe){
	"api-to-api": func(r recipe) {
		r.migrates(5)
		r.holds("new/authors", "id name", "author-1 Jane Austen", "author-2 Mary Shelley", "author-3 Leo Tolstoy",
			"author-4 Jules Verne", "author-5 Herman Melville")
		r.undoes(counts{"deleted": 5})
	},
	"authors": func(r recipe) {
		r.migrates(12)
		assert.Len(r.t, r.files(), 12)
		assert.JSONEq(r.t, `{"id":"author-7","name":"Gabriel García Márquez","born":1927}`, r.files()["author-7.json"])
		r.undoes(counts{"deleted": 12})
	},
	"join": func(r recipe) {
		r.migrates(5)
		r.holds("new/biographies", "id name born", "1 Austen 1775", "2 Shelley 1797", "3 Tolstoy 1828", "4 Verne 1828", "5 Melville 1819")
		r.undoes(counts{"deleted": 5})
	},
	"two-destinations": func(r recipe) {
		r.migrates(6)
		r.holdsBooks("new/catalog")
		r.undoes(counts{"deleted": 6})
	},
	"upsert": func(r recipe) {
		r.jetferry("run").is(0, counts{"created": 4, "updated": 1})
		r.reruns(counts{"unchanged": 5})
		r.holds("new/stock", "sku name shelf", "PEN Fountain pen <nil>", "INK Blue ink B2", "PAD Writing pad <nil>",
			"WAX Sealing wax <nil>", "NIB Steel nib <nil>")
		r.undoes(counts{"deleted": 4, "restored": 1})
	},
	"staging": func(r recipe) {
		r.jetferry("run", "stage").is(0, counts{"created": 6})
		r.holds("slow/books", "id")
		r.jetferry("run", "deliver").is(0, counts{"created": 6})
		r.reruns(counts{"unchanged": 6}, counts{"unchanged": 6})
		r.holdsBooks("slow/books")
		r.undoes(counts{"deleted": 6}, counts{"deleted": 6})
	},
	"parent-child": func(r recipe) {
		r.migrates(5, 6)
		r.holds("new/writers", "name", "Austen", "Shelley", "Tolstoy", "Verne", "Melville")
		id := map[any]any{}
		for _, writer := range r.collections()["new/writers"] {
			id[writer["name"]] = writer["id"]
		}
		by := func(name, title string) string { return fmt.Sprint(id[name], " ", title) }
		r.holds("new/works", "writer_id title", by("Austen", "Emma"), by("Austen", "Persuasion"), by("Shelley", "Frankenstein"),
			by("Tolstoy", "War and Peace"), by("Verne", "The Mysterious Island"), by("Melville", "Moby-Dick"))
		r.undoes(counts{"deleted": 6}, counts{"deleted": 5})
	},
	"lookup": func(r recipe) {
		// The API refuses more than three ids, and a page names four.
		r.migrates(6)
		r.holds("new/citations", "id text", "1 Austen, Emma", "2 Shelley, Frankenstein", "3 Tolstoy, War and Peace",
			"4 Verne, The Mysterious Island", "5 Melville, Moby-Dick", "6 Austen, Persuasion")
		r.undoes(counts{"deleted": 6})
	},
	"rate-limit": func(r recipe) {
		r.migrates(8)
		r.holds("limited/places", "id name", "ACC Accra", "HAN Hanoi", "LIM Lima", "LIS Lisbon", "NBO Nairobi", "OSL Oslo",
			"UIO Quito", "WLG Wellington")
		r.undoes(counts{"deleted": 8})
	},
	"change-detection": func(r recipe) {
		r.jetferry("run").is(0, counts{"created": 5})
		r.reruns(counts{"unchanged": 1})
		r.patch("old/products/1", `{"price": 26}`)
		r.patch("old/products/2", `{"views": 96}`)
		r.jetferry("run").is(0, counts{"updated": 1, "unchanged": 2})
		r.holds("new/prices", "id name price", "1 Fountain pen 26", "2 Blue ink 6", "3 Writing pad 4", "4 Sealing wax <nil>", "5 Steel nib 2")
		r.undoes(counts{"deleted": 5})
	},
	"batch": func(r recipe) {
		r.jetferry("run").is(3, counts{"created": 4, "failed": 1})
		r.holds("new/products", "id price", "1 24", "2 6", "3 4", "5 2")
		failure := r.failure("products")
		assert.Equal(r.t, "rejected", failure.Error.Category)
		assert.Contains(r.t, failure.Error.Message, "needs an id and a price")
		r.patch("old/products/4", `{"price": 3}`)
		r.jetferry("run", "--failed").is(0, counts{"created": 1})
		r.reruns(counts{"unchanged": 5})
		r.holds("new/products", "id price", "1 24", "2 6", "3 4", "4 3", "5 2")
		assert.NotContains(r.t, r.requests(), "PUT ")
		r.undoes(counts{"deleted": 5})
	},
	"files": func(r recipe) {
		r.migrates(3)
		assert.Equal(r.t, map[string]string{
			"ozymandias.txt": "I met a traveller from an antique land\n",
			"daffodils.txt":  "I wandered lonely as a cloud\n",
			"the-tyger.txt":  "Tyger Tyger, burning bright\n",
		}, r.files())
		r.undoes(counts{"deleted": 3})
	},
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	require.NoError(t, build("../examples/demoapi"))
	page := string(must(os.ReadFile("../docs/recipes.md")))
	assert.Equal(t, len(recipes), strings.Count(page, "```yaml"), "definitions in docs/recipes.md")
	for _, entry := range must(os.ReadDir("../examples")) {
		if entry.IsDir() && entry.Name() != "demoapi" && entry.Name() != "custom" && entry.Name() != "apps" {
			assert.NotNil(t, recipes[entry.Name()], "examples/%s has no test", entry.Name())
		}
	}
	for name, test := range recipes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRecipe(t, name)
			shown := "```yaml\n" + string(must(os.ReadFile(r.path("jetferry.yaml")))) + "```\n"
			assert.True(t, strings.Contains(page, shown), "docs/recipes.md must show:\n%s", shown)
			before := r.destinations()
			test(r)
			assert.Equal(t, before, r.destinations())
			assert.Empty(t, r.files())
		})
	}
}

func newRecipe(t *testing.T, name string) recipe {
	p := &project{t: t, dir: t.TempDir()}
	folder := filepath.Join("../examples", name)
	// Folders are left out, as they hold the state and output of a developer's own runs.
	for _, entry := range must(os.ReadDir(folder)) {
		if !entry.IsDir() {
			p.write(entry.Name(), string(must(os.ReadFile(filepath.Join(folder, entry.Name())))))
		}
	}
	server := p.serve("demoapi", "-port", "0")
	url := regexp.MustCompile(`http://\S+`).FindString(server.stderr.String())
	return recipe{p.with("API=" + url), server, url}
}

// migrates checks that a run creates so many items in each migration, and that the next leaves them alone.
func (r recipe) migrates(items ...int) {
	r.t.Helper()
	var created, unchanged []counts
	for _, n := range items {
		created, unchanged = append(created, counts{"created": n}), append(unchanged, counts{"unchanged": n})
	}
	r.jetferry("run").is(0, created...)
	r.reruns(unchanged...)
}

func (r recipe) reruns(want ...counts) {
	r.t.Helper()
	before := r.requests()
	r.jetferry("run").is(0, want...)
	assert.NotRegexp(r.t, "PUT|POST|PATCH|DELETE", strings.TrimPrefix(r.requests(), before))
}

func (r recipe) undoes(want ...counts) {
	r.t.Helper()
	r.jetferry("rollback", "--all").is(0, want...)
}

// requests gives the API's log. It arrives through a pipe, so a last request marks its end.
func (r recipe) requests() string {
	mark := fmt.Sprintf("/?mark=%d&", len(r.server.stderr.String()))
	reply, err := http.Get(r.url + mark)
	require.NoError(r.t, err)
	defer reply.Body.Close()
	r.server.awaitLog(mark)
	return r.server.stderr.String()
}

func (r recipe) patch(path, body string) {
	reply, err := http.DefaultClient.Do(must(http.NewRequest(http.MethodPatch, r.url+"/"+path, strings.NewReader(body))))
	require.NoError(r.t, err)
	defer reply.Body.Close()
	require.Equal(r.t, http.StatusOK, reply.StatusCode)
}

func (r recipe) collections() (all map[string][]map[string]any) {
	reply, err := http.Get(r.url)
	require.NoError(r.t, err)
	defer reply.Body.Close()
	require.NoError(r.t, json.NewDecoder(reply.Body).Decode(&all))
	return all
}

func (r recipe) destinations() map[string][]map[string]any {
	all := r.collections()
	for name := range all {
		if strings.HasPrefix(name, "old/") {
			delete(all, name)
		}
	}
	return all
}

// holds checks every record of a collection, each given as the values of those fields.
func (r recipe) holds(collection, fields string, want ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.collections()[collection] {
		var values []string
		for field := range strings.FieldsSeq(fields) {
			values = append(values, fmt.Sprint(record[field]))
		}
		got = append(got, strings.Join(values, " "))
	}
	assert.ElementsMatch(r.t, want, got)
}

// holdsBooks checks that the books are in both the collection and the files.
func (r recipe) holdsBooks(collection string) {
	r.t.Helper()
	r.holds(collection, "id title", "1 Emma", "2 Frankenstein", "3 War and Peace", "4 The Mysterious Island", "5 Moby-Dick", "6 Persuasion")
	files := r.files()
	assert.Len(r.t, files, 6)
	for _, book := range r.collections()["old/books"] {
		assert.JSONEq(r.t, string(must(json.Marshal(book))), files[fmt.Sprint(book["id"], ".json")])
	}
}

// files gives the contents of out/ by name.
func (r recipe) files() map[string]string {
	out, files := os.DirFS(r.path("out")), map[string]string{}
	for _, name := range must(fs.Glob(out, "[^.]*")) {
		files[name] = string(must(fs.ReadFile(out, name)))
	}
	return files
}
