# Moves a Redmine project's issues into a new Gitea repository. REPO is an address such as https://example.org/api/v1/repos/owner/name.
x-redmine: &redmine {headers: {X-Redmine-API-Key: "${REDMINE_KEY}"}}
x-issues: &issues
  <<: *redmine
  url: ${REDMINE}/projects/${PROJECT}/issues.json?status_id=*&is_private=0&sort=id&include=attachments&limit=100
  items: .issues
  paginate: {type: offset}
x-token: &token {auth: {bearer: "${GITEA_TOKEN}"}}
x-gitea: &gitea {<<: *token, update: {method: PATCH}, create: {}}
x-marked: &marked
  <<: *gitea
  record: '.mark = (.body | capture("<!-- redmine (?<n>[0-9]+) -->$").n // null) | .milestone |= (.id // 0)'
x-find: &find {consistent: true, exact: true}

migrations:
  labels:
    source: {http: *issues}
    each: .tracker, .category | values | {name}
    identity: .name
    destinations:
      gitea:
        map: '{name, color: "cccccc"}'
        match: [name]
        ignore_case: true
        existing: keep
        http:
          <<: *gitea
          url: ${REPO}/labels/{id}
          find: {<<: *find, url: "${REPO}/labels", paginate: {type: page}}
          referrers: [{url: "${REPO}/issues?state=all&labels={name}"}]

  milestones:
    source: {http: {<<: *redmine, url: "${REDMINE}/projects/${PROJECT}/versions.json", items: .versions}}
    identity: .id
    destinations:
      gitea:
        map: '{title: .name, description: (.description // ""), state: (if .status == "closed" then "closed" else "open" end)}'
        match: [title]
        http:
          <<: *gitea
          url: ${REPO}/milestones/{id}
          find: {<<: *find, url: "${REPO}/milestones?state=all", paginate: {type: page}}
          referrers: [{url: "${REPO}/issues?state=all&milestones={id}"}]

  issues:
    source:
      http:
        <<: *token
        url: ${REPO}/issues?state=all&limit=1
        items: '[{last: (.[0].number // 0)}]'
        paginate: {type: page, more: "false"}
        ignore_hints: [x-total-count, link]
    children:
      http:
        <<: *redmine
        url: ${REDMINE}/projects/${PROJECT}/issues.json?status_id=*&sort=id:desc&limit=1&issue_id=%3E%3D{last}
        items: '[{last: .issues[0].id}]'
        ignore_hints: [total_count]
    each: '{number: range(1; (.last // .parent.last) + 1)}'
    join:
      issue: {http: *issues, by: .number, key: .id, missing: allow}
    identity: .number
    ordered: true
    destinations:
      gitea:
        map: |
          {number, mark: .number,
           title: (.issue.subject // "(unused number)"),
           body: "\(.issue.description // "")\n\n<!-- redmine \(.number) -->",
           state: (if .issue.status.is_closed == false then "open" else "closed" end),
           milestone: (ref("milestones"; .issue.fixed_version.id) // 0)}
        match: [mark]
        existing: fail
        http:
          <<: *marked
          url: ${REPO}/issues/{number}
          create: {body: '. + {closed: (.state == "closed")}'}
          find: {<<: *find, url: "${REPO}/issues?state=all"}
          referrers: [{url: "${REPO}/issues/{number}/comments"}]

  issue_labels:
    source: {http: *issues}
    identity: .id
    destinations:
      gitea:
        map: '{issue: ref("issues"; .id), labels: ([ref("labels"; .tracker.name, .category.name) | values] | unique)}'
        http:
          <<: *token
          url: ${REPO}/issues/{issue}/labels
          record: 'select(. != []) | {labels: map(.id) | sort}'

  comments:
    source: {http: *issues}
    children:
      http: {<<: *redmine, url: "${REDMINE}/issues/{id}.json?include=journals", items: .issue.journals | sort_by(.id)}
    where: (.notes // "") != "" and (.private_notes | not)
    identity: .id
    ordered: .parent.id
    destinations:
      gitea:
        map: |
          {issue: ref("issues"; .parent.id), mark: .id,
           body: "\(.user.name) wrote on \(.created_on):\n\n\(.notes)\n\n<!-- redmine \(.id) -->"}
        match: [mark]
        http:
          <<: *marked
          url: ${REPO}/issues/comments/{id}
          create: {url: "${REPO}/issues/{issue}/comments"}
          find: {<<: *find, url: "${REPO}/issues/{issue}/comments"}

  attachments:
    source: {http: *issues}
    each: '.attachments[] + {issue: .id}'
    identity: .id
    ordered: .issue
    destinations:
      gitea:
        map: '{issue: ref("issues"; .issue), name: "\(.id)-\(.filename)", file: .id}'
        match: [name]
        http:
          <<: *gitea
          url: ${REPO}/issues/{issue}/assets/{id}
          content: {field: attachment, name: "{name}", http: {<<: *redmine, url: "${REDMINE}/attachments/download/{file}"}}
          create: {format: multipart}
          find: {<<: *find, url: "${REPO}/issues/{issue}/assets"}
