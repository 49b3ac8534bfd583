# A sample job. For your own, name a URL, a query or a file on a volume.
apiVersion: batch/v1
kind: Job
metadata:
  name: sample
spec:
  ttlSecondsAfterFinished: 3600
  # A pod that fails is replaced, and the new one resumes.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # Wrong usage, or finished with rejects: another try would end the same way.
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3]}
  template:
    metadata:
      labels: {app: streamer}
    spec:
      restartPolicy: Never
      # Process 1 cannot end by SIGABRT, so its crash would exit with 2 and pass for wrong usage.
      shareProcessNamespace: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamer
          image: towline
          command: [streamer, run, /usr/local/share/sample.txt, --json]
          env:
            - {name: TOWLINE_NATS, value: "nats://nats:4222"}
            - {name: TOWLINE_NATS_TOKEN, valueFrom: {secretKeyRef: {name: towline, key: nats-token}}}
            - {name: TOWLINE_HTTP, value: "0.0.0.0:8080"}
            - {name: TOWLINE_HTTP_TOKEN, valueFrom: {secretKeyRef: {name: towline, key: http-token}}}
            - {name: TOWLINE_ATTACH_COMMAND, value: "kubectl -n towline scale deployment worker --replicas 8"}
            - {name: TOWLINE_LOG_FORMAT, value: json}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
