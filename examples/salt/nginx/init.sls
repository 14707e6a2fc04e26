{%- from 'common/map.jinja' import root %}
{%- from tpldir ~ '/map.jinja' import nginx with context %}

include:
  - common

nginx-config:
  file.managed:
    - name: {{ root }}{{ nginx.folder }}/nginx.conf
    - source: salt://nginx/files/nginx.conf.jinja
    - template: jinja
    - context:
        nginx: {{ nginx | json }}
    - makedirs: True

{%- for name, site in nginx.sites.items() %}

nginx-site-{{ name }}:
  file.managed:
    - name: {{ root }}{{ nginx.folder }}/sites/{{ name }}.conf
    - source: salt://nginx/files/site.conf.jinja
    - template: jinja
    - context:
        site: {{ site | json }}
    - makedirs: True
    - onchanges_in:
      - cmd: nginx-reload
{%- endfor %}

# Stands in for `nginx -s reload`.
nginx-reload:
  cmd.run:
    - name: echo reloaded >> var/log/nginx.log
    - cwd: {{ root }}
    - require:
      - sls: common
    - onchanges:
      - file: nginx-config
