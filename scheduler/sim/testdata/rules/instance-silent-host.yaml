# A silent host's job is retried at the time-out. When the host returns, its stale attempt
# is killed, and only then does it join again.
config:
  driver: none
jobs:
  - {name: a, at: 1s, runtime: 20m, stop_time: 5s}
timeline:
  - {at: 0s, join: {name: lab1, cpus: 1}}
  - {at: 10s, join: {name: lab2, cpus: 1}}
  - {at: 1m, silence_instance_of: a, for: 10m}
