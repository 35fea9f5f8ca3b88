# Updates the record that has the product's SKU, or else creates one.
migrations:
  stock:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/products
        items: .items
        paginate: {type: cursor, next: .next}
    identity: .id
    destinations:
      warehouse:
        map: '{sku, name}'
        match: [sku]
        http:
          url: ${API:-http://127.0.0.1:8642}/new/stock/{id}
          create: {idempotency_header: Idempotency-Key}
          find:
            url: ${API:-http://127.0.0.1:8642}/new/stock?sku={sku}
            items: .items
