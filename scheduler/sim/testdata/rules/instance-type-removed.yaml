# A type that is dropped from the configuration drains its instances.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: a, runtime: 2m}
  - {name: b, at: 70s}
timeline:
  - {at: 1m, config: {instance_types: [{name: S2, cpus: 2, memory: 8G, price: 0.14}]}}
