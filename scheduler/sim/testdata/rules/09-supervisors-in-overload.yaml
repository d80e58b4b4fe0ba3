# The supervisor cap follows the concurrency limit: with 3 jobs allowed, one may be a supervisor.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
jobs:
  - {name: old, count: 4, runtime: 20s}
  - {name: boss, count: 2, at: 1m, supervisor: true, runtime: 2m}
timeline:
  - {at: 40s, overload: true}
