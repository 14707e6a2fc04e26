about: The cluster grows, shrinks and changes its root key while masters die
duration: 30s
faults:
  draw: {kinds: [grow, shrink, rotate-root, kill], every: 3s, longest: 3s}
