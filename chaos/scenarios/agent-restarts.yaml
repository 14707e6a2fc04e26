about: Agents are killed and restarted in the middle of their jobs
duration: 12s
sites: [{agents: 2, guests: 0}]
workload: {clients: 8, every: 150ms, minimum: 6, mix: {jobs: 5, lookups: 1}}
faults:
  overlap: 1
  script:
    - {at: 2s, fault: kill, on: agents, for: 1s}
    - {at: 5s, fault: restart, on: agents}
    - {at: 7s, fault: kill, on: agents}
    - {at: 10s, fault: kill, on: agents, for: 1s}
