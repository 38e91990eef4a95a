# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
# Naming the device makes a missing GPU an error, where `auto` would take the CPU.
x-gpu: &gpu
  image: mckgc:gpu
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

x-server: &server
  <<: *gpu
  environment:
    MCKGC_DEVICE: cuda

services:
  train:
    <<: *gpu
    build:
      args: {HARDWARE: gpu}
    command: [train, /graph, --out, /bundles/current, --if-changed, --device, cuda]
  api: *server
  replica: *server
