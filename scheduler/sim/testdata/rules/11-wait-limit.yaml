# wait_limit fails a job with its last reason. It counts anew from the end of an attempt.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
jobs:
  - {name: retried, cpus: 2, runtime: 2m, wait_limit: 1m, retries: 1, exit_codes: [1], priority: 900}
  - {name: stuck, cpus: 2, wait_limit: 90s}
  - {name: hog, cpus: 2, runtime: 5m}
