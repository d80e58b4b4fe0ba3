# max_parallel holds back only its own submission.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
jobs:
  - {name: j, count: 3, max_parallel: 2}
  - {name: other, at: 1s}
