# A silent instance gets no new jobs. It is destroyed at the time-out, and then its job is retried.
# Time without a dispatcher does not count.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: a, runtime: 30m}
  - {name: b, at: 3m}
timeline:
  - {at: 1m, silence_instance_of: a}
  - {at: 5m, restart: true, down: 10m}
