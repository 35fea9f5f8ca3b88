x-api: &api
  auth: {bearer: "${TOKEN:-none-needed}"}
  headers: {X-Version: 2}
  timeout: ${WAIT:-5s}
vars: {cdn: "${API}", limits: [1, 2]}
migrations:
  authors:
    source:
      http:
        <<: *api
        url: ${API}/authors?after={since}
        items: .authors
        method: get
        paginate: {type: cursor, next: .next_cursor, param: cursor}
        lookup: ${API}/authors/{id}
    incremental: {by: .updated_at, start: "1970-01-01", overlap: 10m}
    join:
      profile: {sql: {url: "sqlite:old.db", table: people}, by: .id, key: .author_id, missing: allow}
      rate: {command: {run: ./rates}, by: .currency, key: .code, many: "${MANY:-false}"}
    identity: .id
    where: true
    schema: {required: [id]}
    destinations:
      crm:
        concurrency: ${WORKERS:-4}
        rate: 20/s
        match: email
        http:
          <<: *api
          headers: null
          url: ${API}/contacts/{id}
          format: form
          update: {method: PATCH}
          delete: {method: POST, body: '{active: false}'}
          create: {url: "${API}/contacts", idempotency_header: Idempotency-Key, then_update: true}
          find: {url: "${API}/contacts?email={email}", items: .results}
  contacts:
    depends_on: authors
    source:
      file:
        path: contacts.csv
        decimal: ","
        quote: "'"
        sheet: 2024
        nulls: ["", "NULL"]
        columns: {amount: decimal, since: {date: "%d.%m.%Y"}}
    identity: '[.region, .number]'
    destinations:
      db:
        map: '{name, email}'
        key: [id]
        sql: {url: "sqlite:new.db", table: contacts, generated: true}
      photos:
        file:
          path: out/{id}.jpg
          content: {http: {url: "{+url}", origins: "${API}"}}
