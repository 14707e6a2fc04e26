# Changes a salt-minion over to brine-agent, under the same id and service name. See docs/migration.md.
{% set program = pillar.get('brine_program', '/usr/local/bin/brine-agent') %}
{% set settings = opts['config_dir'] %}

brine-program:
  file.managed:
    - name: {{ program }}
    - source: {{ pillar.get('brine_source', 'salt://brine/brine-agent') }}
    - mode: '0755'

# The agent then trusts only the cluster that holds the key which this minion has pinned.
brine-finger:
  file.managed:
    - name: {{ settings }}/minion.d/brine.conf
    - contents: "master_finger: '{{ salt['key.finger_master']() }}'"
    - replace: False
    - makedirs: True

# Nothing is switched unless the agent can run here, takes the settings and is let in.
brine-gets-in:
  cmd.run:
    - name: {{ program }} call -c {{ settings }} test.ping
    - creates: /etc/systemd/system/salt-minion.service.d/brine.conf
    - require:
      - file: brine-program
      - file: brine-finger

brine-service:
  file.managed:
    - name: /etc/systemd/system/salt-minion.service.d/brine.conf
    - makedirs: True
    - contents: |
        [Service]
        Type=simple
        KillMode=process
        ExecStart=
        ExecStart={{ program }} agent -c {{ settings }}
    - require:
      - cmd: brine-gets-in

# The delay lets this run return first.
brine-restart:
  cmd.run:
    - name: systemctl daemon-reload && systemd-run --on-active=10 --timer-property=AccuracySec=1 systemctl restart salt-minion
    - onchanges:
      - file: brine-service
