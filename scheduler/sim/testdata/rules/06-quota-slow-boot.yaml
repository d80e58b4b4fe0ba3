# A locked job behind the next in line keeps its lock if it fits an instance that is already created.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
cloud: {quota: 1}
jobs:
  - {name: small, cpus: 2, priority: 1}
  - {name: big, at: 10s, cpus: 8, priority: 900}
