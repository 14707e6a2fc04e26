# Undoes brine.agent: the service runs salt-minion again, with the key that it had.
brine-service:
  file.absent:
    - name: /etc/systemd/system/salt-minion.service.d/brine.conf

brine-restart:
  cmd.run:
    - name: systemctl daemon-reload && systemd-run --on-active=10 --timer-property=AccuracySec=1 systemctl restart salt-minion
    - onchanges:
      - file: brine-service
