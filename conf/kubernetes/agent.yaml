# tfc-agent with tfbell as a native sidecar, for Kubernetes 1.29 or later. Name the two images, and
# make the two Secrets, as docs/deploying.md describes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tfc-agent-tfbell
data:
  tfbell.yaml: |
    listen: 127.0.0.1:8080
    # Probes and Prometheus come from outside the pod.
    admin: {listen: ":9464", token: "${TFBELL_ADMIN_TOKEN}"}
    history: 7d
    max_storage: 128MiB
    # With this, an open page and a queued message outlive the pod:
    # redis: {url: "${REDIS_URL}", prefix: tfc-agent}

    sources:
      agent: {type: agent, secret: "${TFBELL_SECRET}"}

    destinations:
      oncall: {type: pagerduty, routing_key: "${PAGERDUTY_ROUTING_KEY}"}
      team: {type: slack, url: "${SLACK_WEBHOOK_URL}"}

    rules:
      - name: a crash pages
        match: {kind: agent.crashed}
        to: oncall
      - name: any trouble goes to chat
        match: {min_severity: error}
        to: team
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfc-agent
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tfc-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tfc-agent}
      annotations:
        # Cluster Autoscaler waits only ten minutes by default, and an apply may need more.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM the agent finishes its run. The sidecar is stopped after it.
      terminationGracePeriodSeconds: 3600
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # It has no startup probe for the agent to wait on: the wrapper holds early events.
        - name: tfbell
          image: tfbell:0.2.0
          restartPolicy: Always
          envFrom:
            - secretRef: {name: tfc-agent-tfbell}
          ports:
            - {name: admin, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: rules, mountPath: /etc/tfbell, readOnly: true}
            - {name: data, mountPath: /var/lib/tfbell}
      containers:
        - name: agent
          image: tfbell-agent:0.2.0
          env:
            - name: TFC_AGENT_TOKEN
              valueFrom:
                secretKeyRef: {name: tfc-agent, key: TFC_AGENT_TOKEN}
            - name: TFC_AGENT_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: source-secret, mountPath: /run/secrets/tfbell, readOnly: true}
      volumes:
        - name: rules
          configMap: {name: tfc-agent-tfbell}
        - name: data
          emptyDir: {}
        # A run's code can read this, so it holds the source's secret and none of the others.
        - name: source-secret
          secret:
            secretName: tfc-agent-tfbell
            items: [{key: TFBELL_SECRET, path: secret}]
