# A time limit is the job's own failure, and spends a retry.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: a, runtime: 1h, time_limit: 1m, retries: 1}
