about: Keys are accepted, deleted and tried while the leader changes
duration: 12s
sites: [{agents: 1, guests: 2}]
workload: {clients: 8, every: 50ms, mix: {keys: 1}}
faults:
  script:
    - {at: 4s, fault: kill, on: leader, for: 2s}
    - {at: 9s, fault: restart, on: leader}
