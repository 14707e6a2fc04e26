about: The leader is cut off, then half cut off, then reached only through a third master
duration: 20s
workload: {clients: 12, minimum: 30}
faults:
  overlap: 1
  script:
    - {at: 1s, fault: partition, on: leader, for: 8s}
    - {at: 10s, fault: one-way, on: leader, for: 4s}
    - {at: 15s, fault: bridge, on: leader, for: 4s}
    - {at: 19s, fault: reset, on: site, for: 1s}
