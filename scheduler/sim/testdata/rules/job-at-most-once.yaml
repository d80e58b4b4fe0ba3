# A job with at_most_once is tried again after a start error, which shows that it did not run.
# It runs on through a spot notice, and fails when the instance goes.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10, spot: true}
jobs:
  - {name: once, runtime: 1h, spot: only, at_most_once: true}
timeline:
  - {at: 0s, start_errors: [S]}
  - {at: 10s, start_errors: []}
  - {at: 5m, warn_instance_of: once}
