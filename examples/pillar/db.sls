postgres:
  admin_password: only-for-{{ grains.id }}
  clients:
    - 192.0.2.0/24
    - 198.51.100.0/24
