# Downloads the file of each record.
migrations:
  poems:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/poems
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      disk:
        map: '{id, file}'
        file:
          path: out/{file}
          content:
            http:
              url: ${API:-http://127.0.0.1:8642}/old/poems/{id}/text
