# Supervisors are capped at half of max_instances, and ordinary jobs behind them go on.
# When the cap falls, a locked supervisor in excess is unlocked, and its instance is not stopped.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_instances: 4
jobs:
  - {name: boss, count: 3, supervisor: true, cpus: 2, priority: 900}
  - {name: work, cpus: 2, runtime: 5m}
timeline:
  - {at: 10s, config: {max_instances: 3}}
