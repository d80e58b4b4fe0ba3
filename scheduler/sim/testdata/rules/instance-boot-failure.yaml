# An instance that is not ready in time is stopped, and its type is backed off. Its job spends no attempt.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  timeouts: {boot: 2m}
  backoff: {initial: 10s}
  max_attempts: 1
jobs:
  - {name: a}
timeline:
  - {at: 0s, boot_fails: [S]}
  - {at: 200s, boot_fails: []}
