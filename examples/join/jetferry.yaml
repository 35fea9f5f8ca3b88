# Combines each author with a profile from a second API.
migrations:
  biographies:
    source:
      http:
        url: ${API:-http://127.0.0.1:8642}/old/authors
        items: .items
        paginate: {type: cursor, next: .next}
    join:
      profile:
        http:
          url: ${API:-http://127.0.0.1:8642}/old/profiles
          items: .items
          paginate: {type: cursor, next: .next}
        by: .id
        key: .author_id
    identity: .id
    destinations:
      directory:
        map: '{id, name: .last_name, born: .profile.born}'
        http:
          url: ${API:-http://127.0.0.1:8642}/new/biographies/{id}
