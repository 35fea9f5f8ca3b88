# yaml-language-server: $schema=jetferry.schema.json
#
# Turns each row of contacts.csv into a JSON file under out/.
# Expressions are jq: https://jqlang.org
migrations:
  contacts:
    # Where the items come from: one of file, http, sql, mongodb or command.
    source:
      file:
        path: contacts.csv
        nulls: [""]
        # Any other cell is a string, exactly as written, so 01310 keeps its zero.
        columns: {balance: decimal}

    # What names an item for good. A second run writes only what is new or changed.
    identity: .id

    destinations:
      folder:
        # From one item to one record.
        map: |
          {
            id,
            # Leaves out an empty part, which "\(.last_name)" would write as null.
            name: ([.first_name, .last_name] - [null, ""] | join(" ")),
            email: (.email | lower),
            postcode,
            balance
          }
        # Where the records go: one of file, http, sql or mongodb.
        file:
          path: out/{id}.json
        # For a database, put this in place of `file`. `jetferry check` then prints a CREATE TABLE.
        # sql:
        #   url: ${DATABASE_URL}
        #   table: contacts
