# A type must have the CPUs, the memory less reserve_memory, the disk and the labels.
# Jobs without GPUs stay off a GPU type, even a cheaper one, unless nothing else fits.
config:
  instance_types:
    - {name: gpu, cpus: 16, memory: 8G, gpus: 1, price: 0.05}
    - {name: S, cpus: 2, memory: 8G, price: 0.10}
    - {name: roomy, cpus: 2, memory: 16G, price: 0.20}
    - {name: disk, cpus: 2, memory: 8G, disk: 1T, price: 0.30}
    - {name: arm, cpus: 2, memory: 8G, labels: {arch: arm}, price: 0.40}
  reserve_memory: 1G
jobs:
  - {name: plain, cpus: 2}
  - {name: memory, cpus: 2, memory: 8G}
  - {name: disk, cpus: 2, disk: 500G}
  - {name: label, cpus: 2, requires: {arch: arm}}
  - {name: wide, cpus: 16}
