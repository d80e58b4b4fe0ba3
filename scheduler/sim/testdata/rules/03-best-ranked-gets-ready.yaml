# The best-ranked job gets the instance that is ready first, though it was requested for another.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: low, cpus: 2, priority: 1}
  - {name: high, at: 10s, cpus: 2, priority: 9}
