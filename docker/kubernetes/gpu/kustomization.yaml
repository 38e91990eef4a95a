apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - name: mckgc
    newTag: gpu
patches:
  - path: gpu.yaml
    target: {kind: "Deployment|Job", name: "mckgc|mckgc-train"}
