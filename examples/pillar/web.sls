{%- set port = 8000 + grains.id[3:] | int %}
nginx:
  workers: 2
  sites:
    shop:
      names: [shop.example.com, {{ grains.id }}.example.com]
      port: {{ port }}
app:
  release: '1.0'
  settings:
    port: {{ port }}
    session_key: only-for-{{ grains.id }}
