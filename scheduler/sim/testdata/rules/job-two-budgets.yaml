# A lost instance spends none of a job's retries, and its own failure none of max_attempts.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_attempts: 3
jobs:
  - {name: a, retries: 1, exit_codes: [0, 1, 0]}
timeline:
  - {at: 1m, lose_instance_of: a}
  - {at: 3m, lose_instance_of: a}
