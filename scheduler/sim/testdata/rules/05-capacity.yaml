# A type that is out of capacity is avoided for a minute. Jobs fall back within price_factor, and
# not beyond it. A job with no other type keeps its lock, and the pass goes on behind it.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: S2, cpus: 2, memory: 8G, price: 0.14}
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
    - {name: G, cpus: 4, memory: 16G, gpus: 1, price: 1.00}
jobs:
  - {name: gpu, gpus: 1, priority: 900}
  - {name: cpu, cpus: 2, runtime: 10m}
  - {name: late, at: 50s, cpus: 2}
timeline:
  - {at: 0s, no_capacity: [S, G]}
  - {at: 45s, no_capacity: [S, S2, G]}
  - {at: 100s, no_capacity: []}
