# A large instance is too dear for one small job, so `alone` gets its own. It is used if it is
# busy anyway (`beside`), or if the waiting jobs fill it well enough (`crowd`).
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
  timeouts: {idle: 5m}
jobs:
  - {name: big, cpus: 6, runtime: 1m}
  - {name: beside, at: 1m, cpus: 2, runtime: 10s}
  - {name: alone, at: 2m, cpus: 2, runtime: 10m}
  - {name: crowd, at: 3m, count: 3, cpus: 2}
