# A quota that allowed nothing a moment ago still leaves one instance's places to count, so the last is kept for the leaves.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
  jobs_per_instance: 3
cloud: {quota: 0}
jobs:
  - name: outer
    supervisor: true
    runtime: 1s
    children:
      - {name: inner, count: 2, supervisor: true, runtime: 1s, children: [{name: leaf}]}
timeline:
  - {at: 30s, quota: 1}
