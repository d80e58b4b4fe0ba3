# A host that could never serve the blocked job goes on serving others. One that could is kept for it.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
  max_instances: 1
jobs:
  - {name: busy, cpus: 8, runtime: 5m}
  - {name: half, at: 50s, cpus: 4, runtime: 2m}
  - {name: big, at: 1m, cpus: 8, priority: 900}
  - {name: small, at: 1m, count: 2, cpus: 2}
timeline:
  - {at: 40s, join: {name: large, cpus: 8}}
  - {at: 40s, join: {name: tiny, cpus: 2}}
