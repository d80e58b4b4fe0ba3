# Priority 0 unlocks a locked job. It requeues a running one at once and tells it to stop;
# the next attempt waits until that one is gone.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  timeouts: {kill: 5m}
jobs:
  - {name: a, runtime: 5m, stop_time: 1m}
timeline:
  - {at: 10s, update: a, priority: 0}
  - {at: 20s, update: a, priority: 5}
  - {at: 1m, update: a, priority: 0}
  - {at: 90s, update: a, priority: 5}
