{%- from 'common/map.jinja' import root %}
{%- set app = pillar.app %}

include:
  - common

app-release:
  file.recurse:
    - name: {{ root }}/srv/shop/releases/{{ app.release }}
    - source: salt://app/files

app-current:
  file.symlink:
    - name: {{ root }}/srv/shop/current
    - target: releases/{{ app.release }}
    - require:
      - file: app-release

app-settings:
  file.serialize:
    - name: {{ root }}/etc/shop.json
    - dataset: {{ app.settings | json }}
    - serializer: json
    - mode: '0600'
    - show_changes: False
    - require:
      - file: base-folders

app-restart:
  cmd.run:
    - name: sh srv/shop/current/restart.sh {{ app.release | quote }}
    - cwd: {{ root }}
    - onchanges:
      - file: app-current
      - file: app-settings
