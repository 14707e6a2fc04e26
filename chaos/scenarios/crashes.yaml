about: Masters and agents are killed, frozen and restarted; needs no privilege
duration: 20s
faults:
  draw: {kinds: [kill, freeze, restart], every: 2s, longest: 5s}
