about: Reactions, orchestrations and a schedule, while leaders are killed and frozen
duration: 20s
workload:
  mix: {automation: 1}
  every: 300ms
faults:
  script:
    - {at: 3s, fault: kill, on: leader, for: 3s}
    - {at: 10s, fault: freeze, on: leader, for: 6s}
