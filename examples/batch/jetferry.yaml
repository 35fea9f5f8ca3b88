# Writes many products in one request, of which the API refuses one.
migrations:
  products:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/products
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      shop:
        map: '{id, name, price}'
        http:
          url: ${API:-http://127.0.0.1:8642}/new/products/{id}
          batch:
            size: 50
            update:
              url: ${API:-http://127.0.0.1:8642}/new/products/batch
              body: '{inputs: .}'
              items: .results
              errors: .errors
