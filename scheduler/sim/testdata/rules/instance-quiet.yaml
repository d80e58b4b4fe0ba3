# An instance that has not reported for 40s gets no new job, and does again once it has.
# While it is held, no silence stops it.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
  timeouts: {silent: 3m}
jobs:
  - {name: a, runtime: 15m}
  - {name: b, at: 2m}
timeline:
  - {at: 1m, silence_instance_of: a, for: 2m}
  - {at: 5m, instance: i-1, mode: hold, silence_instance_of: a, for: 5m}
  - {at: 11m, instance: i-1, mode: run}
