# Idle instances are stopped to make room, one at a time until the request is accepted.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
  timeouts: {idle: 10m}
jobs:
  - {name: small, count: 3, cpus: 2}
  - {name: big, at: 3m, cpus: 8}
timeline:
  - {at: 2m, quota: 2}
