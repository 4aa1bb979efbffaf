nameOverride: ""
fullnameOverride: ""

image:
  # A released chart names its image. In a checkout, build conf/docker/Dockerfile and name it here.
  repository: tfbell
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The text of the rule file, such as from --set-file ruleFile=tfbell.yaml. It is not a Helm
# template. Leave out `admin` and `data_dir`, and `listen` too unless it is `off`, for a relay.
ruleFile: |
  sources:
    tfc: {type: tfc, secret: "${TFC_HMAC_TOKEN}"}
  destinations:
    log: {type: stdout}
  rules:
    - match: {min_severity: warning}
      to: log

# The text of each file that a team's `include` names, by that path, such as from
# --set-file 'includes.teams/web\.yaml=teams/web.yaml'. A change to one reloads; to add or remove
# one replaces the pods.
includes: {}

# A ConfigMap of your own, in place of ruleFile and includes. Its key tfbell.yaml needs
# `listen: ":8080"` and `admin: {listen: ":9464", token: ...}`. The chart cannot see into it, so
# give it `redis` for several replicas, and restart the pods yourself after adding a variable.
existingConfigMap: ""

# More than one needs `redis` in the rule file.
replicas: 1

# Names of existing Secrets.
secrets:
  # Each key becomes a variable, for ${KEY}. Naming a new one in the rules replaces the pods;
  # after changing a value, run `kubectl rollout restart`.
  env: [tfbell]
  # Each key becomes a file, for ${file:/run/secrets/SECRET/KEY}. A change is picked up.
  files: []

# Where the admin API's token is: a reference as in the rule file, or a list of them.
adminToken: ${TFBELL_ADMIN_TOKEN}

# Further variables, such as HTTPS_PROXY.
env: {}

# Each replica's volume: its whole store, or with Redis the spool that covers an outage.
# Kubernetes lets none of this change after the install.
persistence:
  enabled: true # may be false only with Redis
  size: 2Gi # keep it above the rule file's max_storage, which is 1GiB unless set
  storageClass: "" # the cluster's default
  existingClaim: "" # for a lone replica, in place of size and storageClass

extraVolumes: []
extraVolumeMounts: []

# tfbell does not call the Kubernetes API, so the account's token is never mounted.
serviceAccount:
  create: false
  name: "" # the release's name if created, and otherwise the namespace's default account
  annotations: {}

# Seconds between leaving the Service and SIGTERM, for load balancers to notice.
drainSeconds: 15

# Whether Cluster Autoscaler may evict it. `auto` is false for a lone replica that takes
# notifications, since one sent while it moves is lost, and otherwise true.
safeToEvict: auto

# Lets one replica at a time be evicted. A lone replica gets none, which would block node drains.
podDisruptionBudget:
  enabled: true

service:
  type: ClusterIP
  port: 80
  annotations: {}

# Exposes /hooks/ and nothing else.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# The same through the Gateway API.
httpRoute:
  enabled: false
  parentRefs: [] # such as [{name: public, namespace: gateways}]
  hostnames: []
  annotations: {}

networkPolicy:
  enabled: false
  hooksFrom: [] # the peers that may post; empty for anyone
  adminFrom: [{podSelector: {}}] # this namespace; add that of Prometheus. Empty for nobody.
  egress: [] # empty for anywhere; rules must allow DNS, Redis and every destination

# These two need the Prometheus Operator. The alerts are files/alerts.yaml.
prometheusRule:
  enabled: false
  labels: {}
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# files/dashboard.json, in a ConfigMap with the label that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}

# On OpenShift, which picks the ids itself, set these three to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
