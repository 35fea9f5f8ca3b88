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
        connectors-know-no-nats:
          files: ["**/internal/connectors/**", "**/internal/sources/**", "**/internal/destinations/**", "**/internal/httpclient/**", "**/internal/sqldb/**", "**/internal/s3/**"]
          deny: [{pkg: github.com/nats-io}, {pkg: github.com/synadia-io}]
        nothing-imports-sim:
          files: ["!**/internal/sim/**"]
          deny: [{pkg: github.com/jetferry/jetferry/internal/sim}]
        ui:
          files: ["**/internal/ui/**", "!$test"]
          deny: [&cli {pkg: github.com/jetferry/jetferry/internal/cli}]
        discover-process-rollback:
          files: ["**/internal/discover/**", "**/internal/process/**", "**/internal/rollback/**", "**/internal/verify/**", "**/internal/transfer/**", "!$test"]
          deny: [*cli, &ui {pkg: github.com/jetferry/jetferry/internal/ui}, &discover {pkg: github.com/jetferry/jetferry/internal/discover}, &process {pkg: github.com/jetferry/jetferry/internal/process}, &rollback {pkg: github.com/jetferry/jetferry/internal/rollback}]
        batch:
          files: ["**/internal/batch/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback]
        coord:
          files: ["**/internal/coord/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, &batch {pkg: github.com/jetferry/jetferry/internal/batch}]
        events:
          files: ["**/internal/events/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, &coord {pkg: github.com/jetferry/jetferry/internal/coord}]
        kv:
          files: ["**/internal/kv/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, &events {pkg: github.com/jetferry/jetferry/internal/events}]
        lease:
          files: ["**/internal/lease/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, &kv {pkg: github.com/jetferry/jetferry/internal/kv}]
        broker:
          files: ["**/internal/broker/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, {pkg: github.com/jetferry/jetferry/internal/lease}]
        connectors:
          files: ["**/internal/connectors/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, &broker {pkg: github.com/jetferry/jetferry/internal/broker}]
        sources:
          files: ["**/internal/sources/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, &connectors {pkg: github.com/jetferry/jetferry/internal/connectors}, &destinations {pkg: github.com/jetferry/jetferry/internal/destinations}]
        destinations:
          files: ["**/internal/destinations/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, &sources {pkg: github.com/jetferry/jetferry/internal/sources}]
        httpclient-sqldb-s3:
          files: ["**/internal/httpclient/**", "**/internal/sqldb/**", "**/internal/s3/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, *sources, *destinations]
        definition:
          files: ["**/internal/definition/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, *sources, *destinations, &httpclient {pkg: github.com/jetferry/jetferry/internal/httpclient}, &sqldb {pkg: github.com/jetferry/jetferry/internal/sqldb}, &s3 {pkg: github.com/jetferry/jetferry/internal/s3}]
        mapping-template-compact:
          files: ["**/internal/mapping/**", "**/internal/template/**", "**/internal/compact/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, *sources, *destinations, *httpclient, *sqldb, *s3, &definition {pkg: github.com/jetferry/jetferry/internal/definition}]
        tracking-format:
          files: ["**/internal/tracking/**", "**/internal/format/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, *sources, *destinations, *httpclient, *sqldb, *s3, *definition, &mapping {pkg: github.com/jetferry/jetferry/internal/mapping}, &template {pkg: github.com/jetferry/jetferry/internal/template}, {pkg: github.com/jetferry/jetferry/internal/compact}, {pkg: github.com/nats-io}, {pkg: github.com/synadia-io}]
        item:
          files: ["**/internal/item/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, *sources, *destinations, *httpclient, *sqldb, *s3, *definition, *mapping, *template, &tracking {pkg: github.com/jetferry/jetferry/internal/tracking}]
        secret-retry-spool-metrics:
          files: ["**/internal/secret/**", "**/internal/retry/**", "**/internal/spool/**", "**/internal/metrics/**", "!$test"]
          deny: [*cli, *ui, *discover, *process, *rollback, *batch, *coord, *events, *kv, *broker, *connectors, *sources, *destinations, *httpclient, *sqldb, *s3, *definition, *mapping, *template, *tracking, &item {pkg: github.com/jetferry/jetferry/internal/item}]
formatters:
  enable: [gofmt]
