# A supervisor that another one submitted is not counted, so both finish under a cap of one.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
jobs:
  - {name: outer, supervisor: true, runtime: 1s, children: [{name: inner, supervisor: true, runtime: 1s, children: [{name: leaf}]}]}
