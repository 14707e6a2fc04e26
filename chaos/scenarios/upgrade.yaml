about: A rolling upgrade from --old-bin, a rollback and the upgrade again, while masters die
duration: 20s
faults:
  script:
    - {at: 2s, fault: upgrade, for: 2s}
  draw: {kinds: [kill, freeze], every: 5s, longest: 3s}
