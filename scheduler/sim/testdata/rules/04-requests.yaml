# The cheapest type is requested, later jobs pack onto it, and at most max_creates requests are out at once.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_creates: 2
jobs:
  - {name: j, count: 5}
