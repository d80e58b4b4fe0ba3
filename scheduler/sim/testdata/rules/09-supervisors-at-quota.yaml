# The cap follows the known quota, which is forgotten five minutes after the last refusal.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
cloud: {quota: 2}
jobs:
  - {name: work, count: 3, cpus: 2, runtime: 10s}
  - {name: boss, at: 45s, count: 2, supervisor: true, runtime: 10m}
