about: An agent gets more jobs than it can run, and freezes, so that many expire while it holds them
duration: 5s
sites: [{masters: 1, agents: 1, guests: 0}]
master_settings: {timeout: 1, gather_job_timeout: 1}
agent_settings: {process_count_max: 1}
workload: {clients: 8, every: 200ms, mix: {jobs: 1}}
faults:
  script:
    - {at: 2s, fault: freeze, on: agent, for: 3s}
