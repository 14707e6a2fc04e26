site: amsterdam
demo:
  folder: {{ grains.demo_folder }}
admins:
  deploy:
    ssh_key: ssh-ed25519 AAAA-not-a-real-key deploy@example.com
