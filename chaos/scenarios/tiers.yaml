about: Three tiers of sites, with clients and faults on each
duration: 30s
sites:
  - {name: top, masters: 3, agents: 1}
  - {name: mid, masters: 3, agents: 1, parents: [top]}
  - {name: low, masters: 3, agents: 2, parents: [mid]}
faults:
  overlap: 3
  draw: {every: 2s, longest: 6s, except: [upgrade]}
