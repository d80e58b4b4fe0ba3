# jobs_per_instance bounds packing.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
  jobs_per_instance: 2
jobs:
  - {name: j, count: 3}
