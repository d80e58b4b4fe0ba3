# With spot: allow, the price bound is taken among spot and on-demand types separately,
# so a job falls back to on-demand at three times the price. spot: only waits instead.
config:
  instance_types:
    - {name: spot, provider_type: S, spot: true, cpus: 2, price: 0.03}
    - {name: S, cpus: 2, price: 0.10}
jobs:
  - {name: never, cpus: 2, runtime: 5m}
  - {name: allow, cpus: 2, spot: allow, runtime: 5m}
  - {name: only, cpus: 2, spot: only}
timeline:
  - {at: 0s, no_capacity: [spot]}
  - {at: 30s, no_capacity: []}
