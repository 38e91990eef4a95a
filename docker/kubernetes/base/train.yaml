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
  # A new pod resumes from the checkpoint in the volume. It starts once the last has let go of the bundle, and a
  # drained or preempted node does not count as a failure.
  backoffLimit: 2
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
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
          env:
            # A run resumes only with the very same features, which another node might encode a little otherwise.
            - {name: MCKGC_CACHE_DIR, value: /bundles/.cache}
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
