# A job leaves the gated queue only when it has a priority and its dependencies have ended, whichever comes last.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: first, runtime: 2m}
  - {name: early, after: [first], priority: 0}
  - {name: late, after: [first], priority: 0}
timeline:
  - {at: 1m, update: early, priority: 500}
  - {at: 3m, update: late, priority: 500}
