# Writes in parallel to an API that allows 20 requests a second.
migrations:
  places:
    source:
      file:
        path: places.csv
    identity: .code
    destinations:
      atlas:
        map: '{id: .code, name}'
        concurrency: 4
        rate: 15/s
        http:
          url: ${API:-http://127.0.0.1:8642}/limited/places/{id}
