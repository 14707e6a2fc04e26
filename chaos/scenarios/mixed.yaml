about: One site under every kind of fault, two at a time
duration: 30s
sites:
  - {name: main, masters: 3, agents: 3, guests: 2}
faults:
  draw: {every: 2s, longest: 6s}
