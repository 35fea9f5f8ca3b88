package apptest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
	"github.com/jetferry/jetferry/internal/testdaemon"
)

// wordPressFolder is where Debian installs WordPress.
const wordPressFolder = "/usr/share/wordpress"

// A WordPress is a new site with pretty permalinks. As after any installation, it has one user,
// one category, one post with a comment, and two pages.
type WordPress struct {
	// URL is the site's address, and API that of the REST routes, ending in /wp-json/wp/v2.
	URL, API string
	// User is an administrator, and Password an application password for basic authentication.
	User, Password string
	// DB holds the site's tables, whose names start with wp_.
	DB *sqltest.DB
	// Uploads is the folder that is served as /wp-content/uploads.
	Uploads string
}

const wordPressConfig = `<?php
define('DB_HOST', '%s');
define('DB_NAME', '%s');
define('DB_USER', '%s');
define('DB_PASSWORD', '%s');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', '%s');
define('WP_SITEURL', WP_HOME);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
// This allows application passwords without TLS.
define('WP_ENVIRONMENT_TYPE', 'local');
$table_prefix = 'wp_';
function wp_mail() { return true; }
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
// WP_HTTP_BLOCK_EXTERNAL lets requests to loopback through.
add_filter('pre_http_request', fn() => new WP_Error('blocked', 'Outbound requests are off.'));
`

// wordPressInstaller prints the application password.
const wordPressInstaller = `
define('WP_INSTALLING', true);
require 'site/wp-load.php';
require 'site/wp-admin/includes/upgrade.php';
$site = wp_install('Test', 'admin', 'admin@example.invalid', false);
$wp_rewrite->set_permalink_structure('/%postname%/');
delete_option('rewrite_rules');
echo WP_Application_Passwords::create_new_application_password($site['user_id'], ['name' => 'test'])[0];
`

// StartWordPress installs a site on the MariaDB of package sqltest, so call sqltest.Stop when the tests have run.
func StartWordPress(t testing.TB) *WordPress {
	php := find(t, "php")
	require.DirExists(t, wordPressFolder, ".ci/apps installs WordPress")
	require.NotEmpty(t, testdaemon.Find("mariadbd", "/usr/sbin/mariadbd"), ".ci/apps installs MariaDB")
	db := sqltest.MariaDB(t)
	database, err := url.Parse(db.URL)
	require.NoError(t, err)
	password, _ := database.User.Password()

	daemon := newDaemon(t, "wordpress")
	home := "http://" + daemon.Address()
	site := &WordPress{URL: home, API: home + "/wp-json/wp/v2", User: "admin", DB: db, Uploads: daemon.Path("site/wp-content/uploads")}
	run(t, daemon, "cp", "-RL", wordPressFolder, "site")
	run(t, daemon, "mkdir", site.Uploads)
	write(t, daemon, "site/wp-config.php", fmt.Sprintf(wordPressConfig, database.Host, strings.TrimPrefix(database.Path, "/"), database.User.Username(), password, home))
	site.Password = run(t, daemon, php, "-d", "display_errors=stderr", "-r", wordPressInstaller)

	daemon.Env = append(daemon.Env, "PHP_CLI_SERVER_WORKERS=4")
	require.NoError(t, daemon.Start(php, "-d", "display_errors=0", "-d", "upload_max_filesize=64M", "-d", "post_max_size=64M", "-S", daemon.Address(), "-t", "site"))
	await(t, daemon, site.API+"/categories/1")
	return site
}
