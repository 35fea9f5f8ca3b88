# Saves the source to files, then feeds a slow API from those.
migrations:
  stage:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/books
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      disk:
        file:
          path: out/{id}.json
  deliver:
    depends_on: [stage]
    source:
      file:
        path: out/*.json
        items: '[.]'
    identity: .id
    destinations:
      library:
        map: '{id, title}'
        concurrency: 2
        http:
          url: ${API:-http://127.0.0.1:8642}/slow/books/{id}
