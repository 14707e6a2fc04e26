about: An agent gets more jobs than it can run, and freezes, so that many expire while it holds them
duration: 6s
sites: [{masters: 1, agents: 1, guests: 0}]
master_settings: {timeout: 1, gather_job_timeout: 0.5}
agent_settings: {process_count_max: 1}
workload: {clients: 12, every: 200ms, minimum: 8, mix: {jobs: 1}}
faults:
  script:
    - {at: 1s, fault: freeze, on: agent, for: 6s}
