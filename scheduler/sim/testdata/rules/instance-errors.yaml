# A plain error backs off the type, and the job shows the provider's message.
config:
  instance_types:
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
  backoff: {initial: 10s}
jobs:
  - {name: a}
timeline:
  - {at: 0s, errors: [S]}
  - {at: 20s, errors: []}
