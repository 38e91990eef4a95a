apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mckgc-bundles
spec:
  # The job writes it, and replicas on any node read it.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: mckgc-train
spec:
  backoffLimit: 1
  # A finished job goes away, so the next `kubectl apply` looks at the graph again.
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mckgc
          image: mckgc
          # /graph is the demo graph until a volume is mounted there.
          args: [train, /graph, --out, /bundles/current, --if-changed]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: bundles, mountPath: /bundles}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: bundles
          persistentVolumeClaim: {claimName: mckgc-bundles}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
