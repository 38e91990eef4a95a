# One GPU for the training job. Naming the device makes a missing GPU an error.
- op: add
  path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu
  value: 1
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --device=cuda
- op: add
  path: /spec/template/spec/tolerations
  value:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
