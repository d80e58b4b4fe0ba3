# Jobs are gated until their dependencies end. A failure cancels those that needed it to succeed.
config:
  instance_types:
    - {name: L, cpus: 8, memory: 32G, price: 0.40}
jobs:
  - {name: make, array: 1-2}
  - {name: each, array: 1-2, after_each: make}
  - {name: bad, exit_codes: [1]}
  - {name: needs, at: 1s, after: [bad]}
  - {name: cleanup, at: 1s, after_any: [bad, each]}
