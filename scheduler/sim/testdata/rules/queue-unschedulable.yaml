# A job that nothing could fit is unschedulable. A change wakes only the jobs that it helps:
# a new type, a host that joins, or an update. One woken early finishes its back-off first.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  backoff: {initial: 1m}
jobs:
  - {name: typed, cpus: 8}
  - {name: hosted, gpus: 1}
  - {name: updated, memory: 1T}
  - {name: never, cpus: 64}
timeline:
  - {at: 10s, config: {instance_types: [{name: S, cpus: 2, memory: 8G, price: 0.10}, {name: L, cpus: 8, memory: 32G, price: 0.40}]}}
  - {at: 5m, join: {name: lab, cpus: 2, gpus: 1}}
  - {at: 10m, update: updated, memory: 1G}
