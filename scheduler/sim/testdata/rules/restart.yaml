# A restart unlocks and repeats nothing. A job that ends while the dispatcher is down for an hour is not lost.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: j, count: 2, cpus: 2, runtime: 5m}
timeline:
  - {at: 10s, restart: true}
  - {at: 1m, restart: true, down: 1h}
