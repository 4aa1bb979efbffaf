{{- $name := include "tfbell.name" . }}
{{- $listens := include "tfbell.listens" . }}
{{- $evictable := toString .Values.safeToEvict }}
{{- if eq $evictable "auto" }}
  {{- $evictable = or (gt (int .Values.replicas) 1) (empty $listens) | toString }}
{{- end }}
{{- $annotations := dict
      "checksum/restart" (include "tfbell.restartChecksum" .)
      "cluster-autoscaler.kubernetes.io/safe-to-evict" $evictable }}
{{- $security := dict
      "runAsNonRoot" true
      "seccompProfile" (dict "type" "RuntimeDefault")
      "fsGroupChangePolicy" "OnRootMismatch" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tfbell.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-admin
  # A replica that cannot start must not keep the others from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "tfbell.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tfbell.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- with include "tfbell.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      # They would fill the environment with names like TFBELL_PORT and REDIS_PORT.
      enableServiceLinks: false
      # tfbell exits within 10 seconds of SIGTERM.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      securityContext: {{- mergeOverwrite $security .Values.podSecurityContext | toYaml | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tfbell.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: tfbell
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- with .Values.env }}
          env:
            {{- range $key, $value := . }}
            - name: {{ quote $key }}
              value: {{ quote $value }}
            {{- end }}
          {{- end }}
          {{- with .Values.secrets.env }}
          envFrom:
            {{- range . }}
            - secretRef:
                name: {{ quote . }}
            {{- end }}
          {{- end }}
          ports:
            {{- if $listens }}
            - {name: hooks, containerPort: 8080}
            {{- end }}
            - {name: admin, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if $listens }}
          lifecycle:
            preStop:
              sleep:
                seconds: {{ .Values.drainSeconds }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole folders: Kubernetes never updates a file that is mounted by subPath.
          volumeMounts:
            - {name: rules, mountPath: /etc/tfbell, readOnly: true}
            - {name: data, mountPath: /var/lib/tfbell}
            {{- range $index, $secret := .Values.secrets.files }}
            - name: secret-{{ $index }}
              mountPath: /run/secrets/{{ $secret }}
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: rules
          configMap:
            name: {{ .Values.existingConfigMap | default $name | quote }}
            {{- with .Values.includes }}
            items:
              - {key: tfbell.yaml, path: tfbell.yaml}
              {{- range $path, $_ := . }}
              - key: {{ include "tfbell.includeKey" $path | quote }}
                path: {{ quote $path }}
              {{- end }}
            {{- end }}
        {{- range $index, $secret := .Values.secrets.files }}
        - name: secret-{{ $index }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if not .Values.persistence.enabled }}
        - name: data
          emptyDir: {}
  {{- else if .Values.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ quote .Values.persistence.existingClaim }}
  {{- else }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
