# Secrets go by id, which comes from an agent's key. Grains are only the agent's own word.
base:
  '*':
    - common
  'web*':
    - web
  'db*':
    - db
