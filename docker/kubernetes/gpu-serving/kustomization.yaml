# The other way round from ../gpu: each replica has a GPU, and the job trains on CPUs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  # Add `newName` here, and leave the base without one.
  - name: mckgc
    newTag: gpu
replicas:
  # At most as many as the cluster has GPUs.
  - {name: mckgc, count: 1}
patches:
  - target: {kind: Deployment, name: mckgc}
    # An update stops a pod before it starts the next, which would otherwise wait for a spare GPU.
    patch: |
      - {op: replace, path: /spec/strategy/rollingUpdate, value: {maxUnavailable: 1, maxSurge: 0}}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda}
      - {op: add, path: /spec/template/spec/tolerations, value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]}
  - target: {kind: Job, name: mckgc-train}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cpu}
