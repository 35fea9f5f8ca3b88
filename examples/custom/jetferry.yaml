# Run it in this folder with: go run . run
migrations:
  contacts:
    source:
      vcard: {path: contacts.vcf}
    identity: .uid
    destinations:
      book:
        map: '{id: (.name | slug), name, email: .emails[0]}'
        bolt: {path: contacts.db, bucket: contacts}
