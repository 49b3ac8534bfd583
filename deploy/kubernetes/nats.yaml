# One server is enough: it stores nothing, and jobs wait while it restarts.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nats
spec:
  replicas: 1
  selector:
    matchLabels: {app: nats}
  template:
    metadata:
      labels: {app: nats}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: nats:2.12.6-alpine
          command: [nats-server, --config, /etc/towline/nats.conf]
          env:
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: towline, key: nats-token}}}
            # NATS parses a variable's value, and would take some tokens for numbers.
            - {name: QUOTED_TOKEN, value: '"$(TOKEN)"'}
          ports: [{name: nats, containerPort: 4222}]
          readinessProbe:
            tcpSocket: {port: nats}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: config, mountPath: /etc/towline}]
      volumes: [{name: config, configMap: {name: nats}}]
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: {app: nats}
  ports: [{name: nats, port: 4222}]
