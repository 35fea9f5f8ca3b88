version: "2"
run:
  timeout: 20m
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, usestdlibvars]
  # .ci/run runs go vet itself.
  disable: [govet]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A method that implements an interface is described there.
      - {linters: [revive], text: "exported method .* should have comment"}
  settings:
    depguard:
      # Imports point down the list in docs/architecture.md: each layer allows only those below it.
      rules:
        nothing-imports-sim:
          files: ["!**/internal/sim/**"]
          deny: [{pkg: github.com/jetferry/jetferry/internal/sim}]
        only-the-engine-knows-nats:
          files: ["**/connector/**", "**/internal/{connectors,sources,destinations,mongodb,content,paging,httpclient,sqldb,s3,tracking,format}/**"]
          deny: [{pkg: github.com/nats-io}, {pkg: github.com/synadia-io}]
        mongodb-is-built-like-an-outside-connector:
          files: ["**/internal/mongodb/**", "!$test", "!**/mongotest/**"]
          deny: [{pkg: github.com/jetferry/jetferry/internal}]
        only-dialects-names-a-database:
          files: ["$all", "!**/internal/sqldb/{dialects,sqltest,postgres,mysql}/**", "!$test"]
          deny: [{pkg: github.com/jetferry/jetferry/internal/sqldb/postgres}, {pkg: github.com/jetferry/jetferry/internal/sqldb/mysql}, {pkg: github.com/jetferry/jetferry/internal/sqldb/sqlite}]
        ui:
          files: ["**/internal/ui/**", "!$test"]
          deny: [&cli {pkg: github.com/jetferry/jetferry/internal/cli}]
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny: [*cli, &ui {pkg: github.com/jetferry/jetferry/internal/ui}]
        preflight-compare-reference:
          files: ["**/internal/{preflight,compare,reference,scaffold,follow}/**", "!$test"]
          deny: [*cli, *ui, &engine {pkg: github.com/jetferry/jetferry/internal/engine}]
        discover-process-rollback-verify-transfer:
          files: ["**/internal/{discover,process,rollback,verify,transfer}/**", "!$test"]
          deny: [*cli, *ui, *engine, &preflight {pkg: github.com/jetferry/jetferry/internal/preflight}, {pkg: github.com/jetferry/jetferry/internal/compare}, &reference {pkg: github.com/jetferry/jetferry/internal/reference}, {pkg: github.com/jetferry/jetferry/internal/scaffold}, {pkg: github.com/jetferry/jetferry/internal/follow}, &discover {pkg: github.com/jetferry/jetferry/internal/discover}, &process {pkg: github.com/jetferry/jetferry/internal/process}, &rollback {pkg: github.com/jetferry/jetferry/internal/rollback}]
        batch:
          files: ["**/internal/batch/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, &verify {pkg: github.com/jetferry/jetferry/internal/verify}, &transfer {pkg: github.com/jetferry/jetferry/internal/transfer}]
        coord:
          files: ["**/internal/coord/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, &batch {pkg: github.com/jetferry/jetferry/internal/batch}]
        events:
          files: ["**/internal/events/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, &coord {pkg: github.com/jetferry/jetferry/internal/coord}]
        upgrade:
          files: ["**/internal/upgrade/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord]
        index:
          files: ["**/internal/index/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, &upgrade {pkg: github.com/jetferry/jetferry/internal/upgrade}, &events {pkg: github.com/jetferry/jetferry/internal/events}]
        kv:
          files: ["**/internal/kv/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, &upgrade {pkg: github.com/jetferry/jetferry/internal/upgrade}, *events, &index {pkg: github.com/jetferry/jetferry/internal/index}]
        lease:
          files: ["**/internal/lease/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, &kv {pkg: github.com/jetferry/jetferry/internal/kv}]
        broker:
          files: ["**/internal/broker/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, &lease {pkg: github.com/jetferry/jetferry/internal/lease}]
        connectors:
          files: ["**/internal/connectors/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, &broker {pkg: github.com/jetferry/jetferry/internal/broker}]
        sources-destinations-mongodb:
          files: ["**/internal/{sources,destinations,mongodb}/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, &connectors {pkg: github.com/jetferry/jetferry/internal/connectors}]
        content-paging:
          files: ["**/internal/{content,paging}/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, &sources {pkg: github.com/jetferry/jetferry/internal/sources}, &destinations {pkg: github.com/jetferry/jetferry/internal/destinations}, &mongodb {pkg: github.com/jetferry/jetferry/internal/mongodb}]
        httpclient-sqldb-s3:
          files: ["**/internal/{httpclient,sqldb,s3}/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, &content {pkg: github.com/jetferry/jetferry/internal/content}, &paging {pkg: github.com/jetferry/jetferry/internal/paging}]
        definition:
          files: ["**/internal/definition/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, *content, *paging, &httpclient {pkg: github.com/jetferry/jetferry/internal/httpclient}, &sqldb {pkg: github.com/jetferry/jetferry/internal/sqldb}, &s3 {pkg: github.com/jetferry/jetferry/internal/s3}]
        connector:
          files: ["**/connector/**", "!$test", "!**/connectortest/**"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, *content, *paging, *httpclient, *sqldb, *s3, &definition {pkg: github.com/jetferry/jetferry/internal/definition}]
        tracking:
          files: ["**/internal/tracking/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, *content, *paging, *httpclient, *sqldb, *s3, *definition, &connector {pkg: github.com/jetferry/jetferry/connector}]
        mapping-template-compact-jsondoc:
          files: ["**/internal/{mapping,template,compact,jsondoc}/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, *content, *paging, *httpclient, *sqldb, *s3, *definition, *connector, &tracking {pkg: github.com/jetferry/jetferry/internal/tracking}]
        item:
          files: ["**/internal/item/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, *content, *paging, *httpclient, *sqldb, *s3, *definition, *connector, *tracking, &mapping {pkg: github.com/jetferry/jetferry/internal/mapping}, &template {pkg: github.com/jetferry/jetferry/internal/template}, &compact {pkg: github.com/jetferry/jetferry/internal/compact}, &jsondoc {pkg: github.com/jetferry/jetferry/internal/jsondoc}]
        secret-retry-spool-metrics-format-charset-suggest:
          files: ["**/internal/{secret,retry,spool,metrics,format,charset,suggest}/**", "!$test"]
          deny: [*cli, *ui, *engine, *preflight, *reference, *discover, *process, *rollback, *verify, *transfer, *batch, *coord, *upgrade, *events, *index, *kv, *lease, *broker, *connectors, *sources, *destinations, *mongodb, *content, *paging, *httpclient, *sqldb, *s3, *definition, *connector, *tracking, *mapping, *template, *compact, *jsondoc, &item {pkg: github.com/jetferry/jetferry/internal/item}]
formatters:
  enable: [gofmt]
