# Of two instances that are equally full, a job takes the cheaper, though the other is older.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: M, cpus: 2, memory: 16G, price: 0.14}
jobs:
  - {name: on-m, cpus: 2, memory: 12G}
  - {name: on-s, cpus: 2}
  - {name: either, at: 2m}
