about: Each master loses its disk as soon as the one before has its vote back
duration: 8s
faults:
  script:
    - {at: 1s, fault: wipe, on: main-m1, for: 100ms}
    - {at: 2s, fault: wipe, on: main-m2, for: 100ms}
    - {at: 3s, fault: wipe, on: main-m3, for: 100ms}
