# Reads only recent changes, and writes only those that matter.
migrations:
  prices:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/products?since={since}
        items: .items
        paginate: {type: cursor, next: .next}
    incremental: {by: .updated, start: "1970-01-01T00:00:00Z", overlap: 10m}
    identity: .id
    version: '{name, price}'
    destinations:
      shop:
        map: '{id, name, price}'
        http:
          url: ${API:-http://127.0.0.1:8642}/new/prices/{id}
