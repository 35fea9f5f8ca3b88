package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/png"
	"mime/multipart"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/apptest"
)

var apps = flag.Bool("apps", false, "run the tests against WordPress, Gitea and Meilisearch, as .ci/apps does")

// needsApps starts every test that uses package apptest. Their names start with TestApp.
func needsApps(t *testing.T) {
	if !*apps {
		t.Skip("runs only with -apps")
	}
}

func TestAppServersStoreWhatTheyAreSent(t *testing.T) {
	needsApps(t)
	var picture, form bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 200, 200))))
	upload := func(client apptest.Client, path, field string, result any) {
		form.Reset()
		parts := multipart.NewWriter(&form)
		part, err := parts.CreateFormFile(field, "a.png")
		require.NoError(t, err)
		_, _ = part.Write(picture.Bytes())
		require.NoError(t, parts.Close())
		client.Send("POST", path, parts.FormDataContentType(), form.Bytes(), result)
	}

	t.Run("WordPress", func(t *testing.T) {
		site := apptest.StartWordPress(t)
		var post struct{ Link string }
		site.Client(t).JSON("POST", "/posts", `{"title": "Café 😀", "slug": "cafe", "status": "publish"}`, &post)
		require.Equal(t, site.URL+"/cafe/", post.Link)
		require.Equal(t, []string{"Café 😀"}, site.DB.Rows("SELECT post_title FROM wp_posts WHERE post_name = 'cafe'"))
		upload(site.Client(t), "/media", "file", nil)
		stored, err := os.ReadFile(filepath.Join(site.Uploads, site.DB.Rows("SELECT meta_value FROM wp_postmeta WHERE meta_key = '_wp_attached_file'")[0]))
		require.NoError(t, err)
		require.Equal(t, picture.Bytes(), stored)
	})

	t.Run("Gitea", func(t *testing.T) {
		site := apptest.StartGitea(t)
		issues := "/repos/" + site.User + "/r/issues"
		site.Client(t).JSON("POST", "/user/repos", `{"name": "r"}`, nil)
		site.Client(t).JSON("POST", issues, `{"title": "first"}`, nil)
		upload(site.Client(t), issues+"/1/assets", "attachment", nil)
		require.Equal(t, []string{"1|first"}, site.DB.Rows(`SELECT "index", name FROM issue`))
		require.Equal(t, picture.Bytes(), site.Attachment(t, site.DB.Rows("SELECT uuid FROM attachment")[0]))
	})

	t.Run("Meilisearch", func(t *testing.T) {
		client := apptest.StartMeilisearch(t).Client(t)
		var task struct {
			TaskUID int
			Status  string
		}
		client.JSON("POST", "/indexes/i/documents", `[{"id": 1, "name": "a"}]`, &task)
		for task.Status == "enqueued" || task.Status == "processing" {
			time.Sleep(50 * time.Millisecond)
			client.JSON("GET", fmt.Sprint("/tasks/", task.TaskUID), "", &task)
		}
		var document struct{ Name string }
		client.JSON("GET", "/indexes/i/documents/1", "", &document)
		require.Equal(t, "a", document.Name)
	})
}
