about: A master is removed while the others' disks are full, and then the site loses power
duration: 12s
faults:
  overlap: 3
  script:
    - {at: 2s, fault: full-disk, on: masters, for: 4s}
    - {at: 3s, fault: shrink, on: leader, for: 1s}
    - {at: 4s, fault: power-cut, on: site, for: 1s}
