# A job's own failures spend retries. The back-off doubles up to its maximum, plus up to 10% of jitter.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  backoff: {initial: 10s, max: 30s}
jobs:
  - {name: a, runtime: 10s, retries: 3, exit_codes: [1]}
