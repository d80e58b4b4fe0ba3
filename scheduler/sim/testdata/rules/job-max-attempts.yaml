# A lost instance spends max_attempts and no retry. A job with at_most_once fails at once.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_attempts: 2
jobs:
  - {name: a, runtime: 1h}
  - {name: once, runtime: 1h, at_most_once: true}
timeline:
  - {at: 1m, lose_instance_of: a}
  - {at: 2m, lose_instance_of: a}
