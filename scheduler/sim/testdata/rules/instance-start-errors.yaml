# Three start errors in a row drain an instance.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: a}
timeline:
  - {at: 0s, start_errors: [S]}
  - {at: 10s, start_errors: []}
