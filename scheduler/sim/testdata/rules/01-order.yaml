# Higher priority first, then earlier submission. A locked job keeps its place
# when a higher priority arrives.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
jobs:
  - {name: locked, cpus: 2, priority: 1}
  - {name: low, at: 10s, cpus: 2, priority: 2}
  - {name: high, at: 10s, count: 2, cpus: 2, priority: 9}
