# An overload lowers the limit to the running jobs less one. It stops and unlocks nothing.
# After each quiet minute it rises, and it is lifted once it passes no job over.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
jobs:
  - {name: early, count: 3, runtime: 70s}
  - {name: late, at: 70s, count: 4, runtime: 5m}
timeline:
  - {at: 1m, overload: true}
