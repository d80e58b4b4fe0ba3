# A raised quota is noticed within a minute, with one request, then two, then four.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
cloud: {quota: 1}
jobs:
  - {name: j, count: 8, cpus: 2, runtime: 3m}
timeline:
  - {at: 30s, quota: 20}
