package apptest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A Gitea has one user and no repositories.
type Gitea struct {
	// URL is the site's address, and API that of the REST routes, ending in /api/v1.
	URL, API string
	// User is an administrator. Token has all scopes; send it as "Authorization: token …" or as a bearer token.
	User, Token string
	// DB is Gitea's own SQLite file.
	DB *sqltest.DB
	// Attachments is the folder of the files that are attached to issues and comments.
	Attachments string
}

const giteaConfig = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
; A test that reads the file does not block Gitea.
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[attachment]
PATH = %[1]s/attachments
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[repository]
DISABLE_MIGRATIONS = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// StartGitea runs the gitea that JETFERRY_TEST_GITEA names, or else the one on the PATH.
func StartGitea(t testing.TB) *Gitea {
	program := find(t, "gitea")
	daemon := newDaemon(t, "gitea")
	// conda-forge installs git beside it.
	daemon.Env = append(daemon.Env, "PATH="+filepath.Dir(program)+string(filepath.ListSeparator)+os.Getenv("PATH"), "USER=")
	write(t, daemon, "app.ini", fmt.Sprintf(giteaConfig, daemon.Dir, daemon.Port))
	config := "--config=" + daemon.Path("app.ini")

	home := "http://" + daemon.Address()
	site := &Gitea{URL: home, API: home + "/api/v1", User: "tester", Attachments: daemon.Path("attachments")}
	run(t, daemon, program, config, "migrate")
	run(t, daemon, program, config, "admin", "user", "create", "--admin", "--username", site.User, "--email", "tester@example.invalid",
		"--random-password", "--must-change-password=false")
	site.Token = run(t, daemon, program, config, "admin", "user", "generate-access-token", "--username", site.User, "--scopes", "all", "--raw")
	require.NoError(t, daemon.Start(program, config, "web"))
	await(t, daemon, site.API+"/version")
	site.DB = sqltest.Open(t, "sqlite:"+daemon.Path("gitea.db"))
	return site
}

// Attachment returns the stored bytes of the attachment with this UUID.
func (g *Gitea) Attachment(t testing.TB, uuid string) []byte {
	data, err := os.ReadFile(filepath.Join(g.Attachments, uuid[:1], uuid[1:2], uuid))
	require.NoError(t, err)
	return data
}
