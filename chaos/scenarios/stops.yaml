about: Agents and masters are told to stop while functions and templates wait for the cluster
duration: 14s
sites: [{agents: 3, guests: 0}]
workload: {clients: 12, every: 40ms, mix: {pillar: 6, jobs: 1, automation: 1}}
faults:
  draw: {kinds: [restart], every: 400ms, longest: 500ms}
