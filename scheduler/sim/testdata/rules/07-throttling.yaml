# Throttling delays the request. It changes neither the type nor the reason.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: S2, cpus: 2, memory: 8G, price: 0.14}
jobs:
  - {name: a}
timeline:
  - {at: 0s, throttled: 5s}
