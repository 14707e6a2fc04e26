about: Disks fill up, are wiped and are damaged
duration: 30s
faults:
  draw: {kinds: [full-disk, wipe, damage, snapshot], every: 4s, longest: 4s}
