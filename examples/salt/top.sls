base:
  '*':
    - common
  'G@role:web':
    - nginx
    - app
  'role:db':
    - match: grain
    - postgres
