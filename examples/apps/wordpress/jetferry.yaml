# Moves a SQL CMS into WordPress. WP is an address such as https://example.org/wp-json/wp/v2.
vars: {password: "${FIRST_PASSWORD}"}
x-cms: &cms {url: "${CMS:-sqlite:cms.db}"}
x-wp: &wp
  auth: {basic: {user: "${WP_USER}", password: "${WP_PASSWORD}"}}
  record: 'del(._links) | map_values(.raw? // (arrays | sort) // .)'
  outcome: 'if .code == "term_exists" then {exists: .data.term_id} else null end'
  create: {}
  update: {method: POST}
x-shared: &shared {existing: keep, ignore_case: true, concurrency: 1}

migrations:
  authors:
    source: {sql: {<<: *cms, table: authors}}
    identity: .id
    destinations:
      wp:
        <<: *shared
        map: '{username: .login, email, name, description: .bio, roles: ["author"], password: $vars.password}'
        match: [email]
        create_only: [username, roles, password]
        http:
          <<: *wp
          url: ${WP}/users/{id}?context=edit&force=true&reassign=1
          find: {url: "${WP}/users?search={email}&context=edit", consistent: true}

  categories:
    source: {sql: {<<: *cms, table: categories}}
    identity: .id
    destinations:
      wp:
        <<: *shared
        map: '{name: (.name | gsub("(?<c>[&<>])"; .c | @html)), parent: (ref("categories"; .parent_id) // 0)}'
        match: [name, parent]
        http:
          <<: *wp
          url: ${WP}/categories/{id}?force=true
          find: {url: "${WP}/categories?search={name}&parent={parent}", consistent: true, exact: true}

  tags:
    source: {sql: {<<: *cms, table: tags}}
    identity: .id
    destinations:
      wp:
        <<: *shared
        map: '{name: (.name | gsub("(?<c>[&<>])"; .c | @html))}'
        match: [name]
        http:
          <<: *wp
          url: ${WP}/tags/{id}?force=true
          find: {url: "${WP}/tags?search={name}", consistent: true, exact: true}

  media:
    source: {sql: {<<: *cms, table: media}}
    identity: .id
    destinations:
      wp:
        map: '{path, alt_text: .alt, title: "image-\(.id)"}'
        match: [title]
        remember: [source_url]
        concurrency: 1
        http:
          <<: *wp
          url: ${WP}/media/{id}?context=edit&force=true
          find: {url: "${WP}/media?search={title}&context=edit", consistent: true, exact: true}
          create: {format: multipart}
          content: {file: {path: "uploads/{+path}"}}

  posts:
    source: {sql: {<<: *cms, table: posts}}
    join:
      tags: {sql: {<<: *cms, table: post_tags}, by: .id, key: .post_id, many: true, missing: allow}
    identity: .id
    destinations:
      wp:
        map: |
          {slug, title, status: "publish", date_gmt: (.published | parse_date),
           author: ref("authors"; .author_id),
           categories: [ref("categories"; .category_id)],
           tags: ([ref("tags"; .tags[].tag_id)] | unique),
           featured_media: (ref("media"; .image_id) // 0),
           content: (.html
             | gsub("(?<=href=\")/post/(?<id>[0-9]+)"; stored("posts"; .id).link // "#")
             | gsub("(?<=src=\")/image/(?<id>[0-9]+)"; stored("media"; .id).source_url))}
        match: [slug]
        remember: [link]
        existing: fail
        http:
          <<: *wp
          url: ${WP}/posts/{id}?context=edit&force=true
          find: {url: "${WP}/posts?slug={slug}&status=any", consistent: true}
          referrers: [{url: "${WP}/comments?post={id}&status=all"}]

  comments:
    source: {sql: {<<: *cms, query: "SELECT * FROM comments ORDER BY written, id"}}
    identity: .id
    ordered: .post_id
    destinations:
      wp:
        map: |
          {post: ref("posts"; .post_id), parent: (ref("comments"; .parent_id) // 0), status: "approved",
           author_name: .name, author_email: .email, date_gmt: (.written | parse_date),
           content: (.text | gsub("(?<c>[&<>])"; .c | @html))}
        match: [post, author_email, date_gmt]
        http:
          <<: *wp
          url: ${WP}/comments/{id}?context=edit&force=true
          find: {url: "${WP}/comments?post={post}&author_email={author_email}&status=all&context=edit", consistent: true, exact: true}
