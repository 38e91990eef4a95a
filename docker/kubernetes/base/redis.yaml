# A cache and nothing more: bounded, never saved, and safe to lose.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mckgc-redis
spec:
  selector:
    matchLabels: {app: mckgc-redis}
  template:
    metadata:
      labels: {app: mckgc-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8-alpine
          args: [redis-server, --maxmemory, 256mb, --maxmemory-policy, allkeys-lru, --save, ""]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [redis-cli, ping]}
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 100m, memory: 320Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: mckgc-redis
spec:
  selector: {app: mckgc-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
# Whoever can write to the cache can change answers, so only the replicas may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mckgc-redis
spec:
  podSelector:
    matchLabels: {app: mckgc-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: mckgc}
      ports:
        - port: 6379
