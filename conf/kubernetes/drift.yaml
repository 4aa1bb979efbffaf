# A daily `tfbell drift`. Name the image, the repository and the folder, and make the Secret, as
# docs/deploying.md describes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tfbell-drift
data:
  tfbell.yaml: |
    data_dir: /var/lib/tfbell
    max_storage: 256MiB

    destinations:
      team: {type: slack, url: "${SLACK_WEBHOOK_URL}"}

    rules:
      - match: {kind: [drift.detected, check.failed, assessment.failed]}
        to: team
---
# What has been said, so that the same drift is not announced daily and its end is.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tfbell-drift
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tfbell-drift
spec:
  schedule: "17 6 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      # Past the hour that tfbell gives a plan, so that it can report the timeout itself.
      activeDeadlineSeconds: 4500
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: drift
              image: tfbell-drift:0.2.0
              workingDir: /tmp
              command:
                - sh
                - -c
                - |
                  # If this fails, so does the check, and somebody is told.
                  git clone --quiet --depth 1 "$REPOSITORY" code
                  tfbell drift -c /etc/tfbell/tfbell.yaml --workspace "$WORKSPACE" "code/$FOLDER"
                  status=$?
                  # 2 is drift, found and reported: the Job has done its work.
                  [ $status = 2 ] || exit $status
              env:
                - {name: REPOSITORY, value: "https://git.example.com/infra.git"}
                - {name: FOLDER, value: prod}
                - {name: WORKSPACE, value: prod}
              # SLACK_WEBHOOK_URL, and what the backend and the providers log in with.
              envFrom:
                - secretRef: {name: tfbell-drift}
              resources:
                requests: {cpu: 250m, memory: 1Gi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: rules, mountPath: /etc/tfbell, readOnly: true}
                - {name: data, mountPath: /var/lib/tfbell}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: rules
              configMap: {name: tfbell-drift}
            - name: data
              persistentVolumeClaim: {claimName: tfbell-drift}
            - name: scratch
              emptyDir: {}
