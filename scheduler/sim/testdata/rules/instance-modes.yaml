# A held instance takes no jobs and is never stopped, a drained one is stopped when empty,
# and a killed one at once.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: j, count: 3, cpus: 1.5, runtime: 2m}
  - {name: small, at: 70s, cpus: 0.5, runtime: 1s}
timeline:
  - {at: 1m, instance: i-1, mode: hold}
  - {at: 1m, instance: i-2, mode: drain}
  - {at: 1m, instance: i-3, mode: kill}
  - {at: 10m, instance: i-1, mode: run}
