{%- from 'common/map.jinja' import root %}

include:
  - common

postgres-access:
  file.managed:
    - name: {{ root }}/etc/postgresql/pg_hba.conf
    - source: salt://postgres/files/pg_hba.conf.jinja
    - template: jinja
    - mode: '0640'
    - makedirs: True

postgres-password:
  file.managed:
    - name: {{ root }}/etc/postgresql/admin.password
    - contents_pillar: postgres:admin_password
    - mode: '0600'
    - show_changes: False
    - require:
      - file: postgres-access

# Stands in for `pg_ctl reload`.
postgres-reload:
  cmd.run:
    - name: echo reloaded >> var/log/postgres.log
    - cwd: {{ root }}
    - onchanges:
      - file: postgres-access
