# A cancelled job ends when its process is gone, here after KILL. A supervisor takes its children with it.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
jobs:
  - {name: stubborn, runtime: 1h, stop_time: 1h}
  - {name: boss, supervisor: true, children: [{name: child, count: 2, runtime: 1h}]}
timeline:
  - {at: 1m, cancel: stubborn}
  - {at: 2m, cancel: boss}
