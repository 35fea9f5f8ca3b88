# Processors and a rollbacker, against a NATS cluster that you have already.
# Push the image that the Dockerfile builds, put its name in `image`, and create the secret:
#
# kubectl create secret generic jetferry --from-literal NATS_URL=… --from-literal NATS_USER=… \
#   --from-literal NATS_PASSWORD=… --from-literal SOURCE_URL=… --from-literal DESTINATION_URL=…
#
# Applying this file starts no run. This does:
#
# kubectl create job run-1 --from cronjob/jetferry-discoverer
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: jetferry}
    data:
      jetferry.yaml: |
        migrations:
          authors:
            source:
              http: {url: "${SOURCE_URL}"}
            identity: .id
            destinations:
              directory:
                http: {url: "${DESTINATION_URL}/{id}"}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: jetferry-processor}
    spec:
      replicas: 4
      selector:
        matchLabels: {app: jetferry-processor}
      template:
        metadata:
          labels: {app: jetferry-processor}
        spec:
          terminationGracePeriodSeconds: 30
          volumes: &volumes
            - {name: definition, configMap: {name: jetferry}}
            - {name: tmp, emptyDir: {}}
          containers:
            - &container
              name: jetferry
              image: jetferry:latest
              command: [processor]
              envFrom:
                - secretRef: {name: jetferry}
              env:
                - {name: JETFERRY_CONFIG, value: /migration/jetferry.yaml}
                - {name: JETFERRY_REPLICAS, value: "3"}
                - {name: JETFERRY_LISTEN, value: "0.0.0.0:9090"}
                - {name: JETFERRY_LOG_FORMAT, value: json}
              ports:
                - {name: metrics, containerPort: 9090}
              livenessProbe:
                httpGet: {path: /healthz, port: metrics}
              readinessProbe:
                httpGet: {path: /readyz, port: metrics}
              volumeMounts:
                - {name: definition, mountPath: /migration, readOnly: true}
                - {name: tmp, mountPath: /tmp}
              securityContext:
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: jetferry-rollbacker}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: jetferry-rollbacker}
      template:
        metadata:
          labels: {app: jetferry-rollbacker}
        spec:
          terminationGracePeriodSeconds: 30
          volumes: *volumes
          containers:
            - <<: *container
              command: [rollbacker]

  # A template for runs, which never starts by itself. A Job in this file would run whenever
  # `kubectl apply` found it missing, and write again what a rollback has undone.
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: jetferry-discoverer}
    spec:
      suspend: true
      schedule: "@yearly"
      jobTemplate:
        spec:
          # A discoverer that a rollback has stopped must not start again.
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              volumes: *volumes
              containers:
                - <<: *container
                  command: [discoverer]
