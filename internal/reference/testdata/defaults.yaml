migrations:
  m:
    source: {http: {url: "${API}/rows"}}
    join: {j: {file: {path: j.csv}, by: .id, key: .id}}
    identity: .id
    destinations:
      api:
        http:
          url: ${API}/records/{id}
          create: {idempotency_header: Idempotency-Key}
          batch: {delete: {url: "${API}/records?ids={keys}"}}
      folder: {file: {path: "out/{id}.json"}}
