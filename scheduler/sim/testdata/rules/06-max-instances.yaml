# At max_instances the pass stops at the first job that needs another instance, so the small
# jobs behind `big` leave the free CPUs alone and cannot starve it.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
  max_instances: 1
jobs:
  - {name: early, cpus: 4, runtime: 2m}
  - {name: big, at: 1m, cpus: 8, priority: 900}
  - {name: small, at: 1m, count: 2}
