# With no instance at all, the next in line backs off with the provider's message,
# and the next try goes to a job that has not been refused.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
cloud: {quota: 0}
jobs:
  - {name: big, cpus: 8, priority: 900}
  - {name: small, at: 5s, cpus: 2}
timeline:
  - {at: 150s, quota: 2}
