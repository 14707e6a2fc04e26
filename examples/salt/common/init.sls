{%- from 'common/map.jinja' import root %}

base-folders:
  file.directory:
    - names:
      - {{ root }}/etc
      - {{ root }}/var/log
    - makedirs: True
    - mode: '0755'

motd:
  file.managed:
    - name: {{ root }}/etc/motd
    - source: salt://common/files/motd.jinja
    - template: jinja
    - require:
      - file: base-folders

{%- for name, admin in pillar.admins | dictsort %}

admin-{{ name }}-key:
  file.managed:
    - name: {{ root }}/home/{{ name }}/.ssh/authorized_keys
    - contents: {{ admin.ssh_key | yaml_encode }}
    - mode: '0600'
    - dir_mode: '0700'
    - makedirs: True
{%- endfor %}
