# A job on an instance cannot be resized, and with at_most_once it cannot be requeued.
# Any other can be resized once priority 0 has taken it off.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
jobs:
  - {name: once, runtime: 2m, at_most_once: true}
  - {name: grows, runtime: 2m}
timeline:
  - {at: 40s, update: once, priority: 0}
  - {at: 50s, update: grows, cpus: 2}
  - {at: 60s, update: grows, priority: 0}
  - {at: 70s, update: grows, cpus: 2, priority: 500}
