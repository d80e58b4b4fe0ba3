# A host that is told to leave finishes its job first.
config:
  driver: none
jobs:
  - {name: a, at: 1s}
  - {name: b, at: 20s}
timeline:
  - {at: 0s, join: {name: lab, cpus: 2}}
  - {at: 10s, leave: lab}
  - {at: 5m, join: {name: lab, cpus: 2}}
