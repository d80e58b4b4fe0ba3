# A quota for one group of types holds up only the jobs that need that group.
config:
  instance_types:
    - {name: S, cpus: 2, price: 0.10, quota_group: standard}
    - {name: G, cpus: 4, gpus: 1, price: 1.00, quota_group: gpu}
jobs:
  - {name: gpu, count: 2, gpus: 1, priority: 900}
  - {name: cpu, at: 10s}
timeline:
  - {at: 0s, group_quotas: {gpu: 1}}
