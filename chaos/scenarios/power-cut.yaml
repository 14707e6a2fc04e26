about: All masters lose power at once, and later the whole site
duration: 14s
# A snapshot syncs the state, which would hide a log that is not synced.
master_settings: {cluster_log_bytes: 268435456}
workload: {clients: 8, minimum: 30}
faults:
  overlap: 1
  script:
    - {at: 4s, fault: power-cut, on: masters}
    - {at: 11s, fault: power-cut, on: site}
