# Nested supervisors never take the last place under max_jobs or jobs_per_instance, which their children need.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_jobs: 3
jobs:
  - name: outer
    supervisor: true
    runtime: 1s
    children:
      - {name: inner, count: 2, supervisor: true, runtime: 1s, children: [{name: leaf}]}
