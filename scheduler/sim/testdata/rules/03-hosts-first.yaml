# A joined host comes before a ready instance, and does not count toward max_instances.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
jobs:
  - {name: first, runtime: 5m}
  - {name: next, at: 2m, count: 3}
timeline:
  - {at: 1m, join: {name: lab, cpus: 2}}
