# The job trains on a GPU, and the replicas serve on CPUs. If both took GPUs, replicas that wait for a bundle could
# hold the last one, and the job would never start.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  # Add `newName` here, and leave the base without one.
  - name: mckgc
    newTag: gpu
patches:
  - path: gpu.yaml
    target: {kind: Job, name: mckgc-train}
  - target: {kind: Deployment, name: mckgc}
    # On some nodes a CUDA image sees GPUs that it did not ask for.
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cpu}
