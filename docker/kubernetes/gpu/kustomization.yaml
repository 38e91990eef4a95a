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
    target: {kind: "Deployment|Job", name: "mckgc|mckgc-train"}
