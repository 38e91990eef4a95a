apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - train.yaml
  - service.yaml
  - redis.yaml
images:
  # Add `newName`: where you pushed the image.
  - name: mckgc
    newTag: cpu
