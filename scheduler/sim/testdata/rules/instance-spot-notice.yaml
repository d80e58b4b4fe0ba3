# The cloud's notice that it will take an instance back becomes an early retry.
config:
  instance_types:
    - {name: spot, spot: true, cpus: 2, price: 0.03}
jobs:
  - {name: a, spot: only, runtime: 5m}
timeline:
  - {at: 1m, warn_instance_of: a}
