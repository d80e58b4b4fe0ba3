# A job that could get room only when a supervisor ends does not stop the pass, or the children would deadlock.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 1
jobs:
  - {name: boss, supervisor: true, cpus: 1, runtime: 10s, children: [{name: child, count: 2}]}
  - {name: big, at: 10s, cpus: 2, priority: 900}
