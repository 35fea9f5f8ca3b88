# Writes each book to an API and to a file.
migrations:
  books:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/books
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      catalog:
        map: '{id, title}'
        http:
          url: ${API:-http://127.0.0.1:8642}/new/catalog/{id}
      archive:
        file:
          path: out/{id}.json
