apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: towline
          command: [worker]
          workingDir: /app
          env:
            - {name: TOWLINE_NATS, value: "nats://nats:4222"}
            - {name: TOWLINE_NATS_TOKEN, valueFrom: {secretKeyRef: {name: towline, key: nats-token}}}
            # Else there is one for each of the node's cores.
            - {name: TOWLINE_WORKERS, value: "1"}
            - {name: TOWLINE_HTTP, value: "0.0.0.0:8080"}
            - {name: TOWLINE_HTTP_TOKEN, valueFrom: {secretKeyRef: {name: towline, key: http-token}}}
            - {name: TOWLINE_LOG_FORMAT, value: json}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          resources:
            requests: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: code, mountPath: /app, readOnly: true}]
      volumes:
        - {name: tmp, emptyDir: {}}
        # Your scripts. Name those that jobs may run in TOWLINE_PYTHON or TOWLINE_EXEC.
        - {name: code, configMap: {name: code, optional: true}}
