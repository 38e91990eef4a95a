# The job trains over four pods, each with a quarter of the entities.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - peers.yaml
patches:
  - path: train.yaml
