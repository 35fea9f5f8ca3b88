package cli

// examples are what --help shows, by the name of the command.
var examples = map[string]string{
	"jetferry": `
  jetferry init demo   # write a small migration into demo/
  jetferry check       # try the definition and its connections
  jetferry run --plan  # count what would change
  jetferry run         # migrate
  jetferry rollback --all`,
	"init": `
  jetferry init       # into the current folder
  jetferry init demo  # into demo/, which is created
  jetferry init shop --from mysql://root@localhost/shop --to postgres://localhost/shop
  jetferry init shop --from sqlite:shop.db --to "$DATABASE_URL" --exclude 'tmp_*'`,
	"check": `
  jetferry check
  jetferry check contacts --rows 500  # try more rows of one migration
  jetferry check --json               # exit 2 for a bad definition, 1 for a failed connection`,
	"schema": `
  jetferry schema > jetferry.schema.json`,
	"run": `
  jetferry run                      # all migrations, in dependency order
  jetferry run --plan --show 5      # write nothing; show counts, and five records with their diffs
  jetferry run contacts --limit 10  # start small
  jetferry run contacts --id 7      # one item
  jetferry run --failed             # read the source again for what failed
  jetferry run --prune              # also undo the items that the source no longer has
  jetferry run --update --force     # write everything again, over edits at the destination
  jetferry run --follow --prune          # then keep up with the source, deletes too`,
	"wait": `
  jetferry wait                # exit 3 if items have failed
  jetferry wait --timeout 1m`,
	"status": `
  jetferry status
  jetferry status contacts --json`,
	"items": `
  jetferry items contacts --only failed            # what failed, and why
  jetferry items contacts --id 7 --json
  jetferry items contacts --format csv > keys.csv  # the map from old keys to new`,
	"replay": `
  jetferry replay  # every failed item
  jetferry replay contacts --category unavailable
  jetferry replay --subject 'jetferry.failed.*.rejected.>'`,
	"rollback": `
  jetferry rollback contacts --plan   # count what would be undone
  jetferry rollback contacts --run 3  # take back only what run 3 changed
  jetferry rollback contacts --id 7
  jetferry rollback --all             # dependents first`,
	"verify": `
  jetferry verify  # exit 3 if a record was changed or is missing
  jetferry verify contacts --json`,
	"compare": `
  jetferry compare                          # exit 3 unless every destination equals its mapped source
  jetferry compare orders --show 5 --json
  jetferry compare --ignore updated_at      # pass over a field
  jetferry compare --ignore-extra           # for a destination that others write to as well`,
	"runs": `
  jetferry runs contacts  # find the number for rollback --run
  jetferry runs contacts --json`,
	"resolve": `
  jetferry resolve contacts --id 7 --key 4211  # the record was made, and has this key
  jetferry resolve contacts --id 7 --absent    # it was not; the next run creates it`,
	"forget": `
  jetferry forget contacts        # the records stay, and can no longer be rolled back
  jetferry forget contacts --yes  # in a script`,
	"export": `
  jetferry export > tracking.jsonl  # a backup of all tracking`,
	"import": `
  jetferry import tracking.jsonl
  jetferry import tracking.jsonl --nats nats://localhost:4222  # from embedded to a cluster`,
	"ui": `
  jetferry ui  # prints the address to open`,
	"stop": `
  jetferry stop contacts
  jetferry stop --release   # after a cutover: end the follower, and drop its slot`,
	"pause": `
  jetferry pause contacts`,
	"resume": `
  jetferry resume contacts`,
	"probe": `
  jetferry probe http://127.0.0.1:9090/readyz`,
	"discoverer": `
  discoverer --nats nats://localhost:4222
  discoverer contacts --nats nats://localhost:4222 --no-wait  # exit once all is queued`,
	"processor": `
  processor --nats nats://localhost:4222
  processor contacts --nats nats://localhost:4222 --listen 127.0.0.1:9090  # with health and metrics`,
	"rollbacker": `
  rollbacker --nats nats://localhost:4222
  nats pub jetferry.rollback.contacts '{"all":true}'  # a command for it`,
}
