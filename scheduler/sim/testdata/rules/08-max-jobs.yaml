# Locked jobs count against max_jobs, so no instance is bought for a job that could not start.
# A lower limit passes a locked job over, and does not unlock it.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  max_jobs: 2
jobs:
  - {name: j, count: 3, cpus: 2}
timeline:
  - {at: 10s, config: {max_jobs: 1}}
