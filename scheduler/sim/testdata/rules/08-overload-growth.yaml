# Each quiet minute raises the concurrency limit by a tenth of the running jobs, and one: here from 10 to 13.
config:
  instance_types:
    - {name: L, cpus: 16, memory: 64G, price: 0.80}
jobs:
  - {name: old, count: 11, runtime: 3m}
  - {name: new, count: 3, at: 70s, runtime: 3m}
timeline:
  - {at: 1m, overload: true}
