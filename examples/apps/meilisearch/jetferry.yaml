# Joins shops with their places, stores each in an API that assigns ids, and indexes it in Meilisearch under that id.
x-pages: &pages {items: .items, paginate: {type: cursor, next: .next}}

migrations:
  shops:
    source:
      http: {<<: *pages, url: "${API}/old/shops"}
    join:
      place: {http: {<<: *pages, url: "${API}/old/places"}, by: .code, key: .shop}
    identity: .code
    destinations:
      store:
        map: '{code, name, city: .place.city}'
        http:
          url: ${API}/new/shops/{id}
          create: {idempotency_header: Idempotency-Key}
      search:
        map: '{id: ref("shops.store"; .code), name, _geo: (.place | {lat, lng})}'
        http:
          url: ${MEILI}/indexes/shops/documents/{id}
          auth: {bearer: "${MEILI_KEY}"}
          batch:
            update: {url: "${MEILI}/indexes/shops/documents?primaryKey=id"}
            delete: {url: "${MEILI}/indexes/shops/documents/delete-batch", body: 'map(.id)'}
          await:
            url: ${MEILI}/tasks/{taskUid}
            outcome: 'if .status == "succeeded" then "ok" elif .finishedAt then error(.error.message // .status) else "retry" end'
