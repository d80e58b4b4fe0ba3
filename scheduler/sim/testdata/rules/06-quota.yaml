# At quota the next in line keeps its lock, and the jobs behind it are unlocked, once.
# The quota is tried again once a minute, and when an instance goes.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
cloud: {quota: 2}
jobs:
  - {name: j, count: 4, cpus: 2, runtime: 100s}
