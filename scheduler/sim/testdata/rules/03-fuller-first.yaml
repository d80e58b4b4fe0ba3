# Jobs share an instance, and the fuller one gets the next job, so that the other can go idle.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: brief, cpus: 2}
  - {name: long, runtime: 5m}
  - {name: next, at: 100s}
