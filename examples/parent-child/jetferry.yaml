# Moves authors and their books to an API that assigns its own ids.
migrations:
  writers:
    source: &authors
      http:
        url: ${API:-http://127.0.0.1:8642}/old/authors
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      library:
        map: '{name: .last_name}'
        http:
          url: ${API:-http://127.0.0.1:8642}/new/writers/{id}
          create: {idempotency_header: Idempotency-Key}
  works:
    source: *authors
    children:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/books?author_id={id}
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      library:
        map: '{title, writer_id: ref("writers"; .parent.id)}'
        http:
          url: ${API:-http://127.0.0.1:8642}/new/works/{id}
          create: {idempotency_header: Idempotency-Key}
