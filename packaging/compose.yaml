# Three masters that serve the example tree, and one agent. After `make package`:
#   CLUSTER_SECRET=$(openssl rand -base64 32) docker compose -f packaging/compose.yaml up -d
# Use the same secret at every start. Then, in any master: salt-key -A && salt '*' state.apply
name: brine

x-image: &image
  image: brine
  build: {context: ../dist, dockerfile: ../packaging/Containerfile}
  restart: unless-stopped

x-master: &master
  <<: *image
  configs: [{source: master, target: /etc/salt/master, mode: 0600}]
  stop_grace_period: 60s
  healthcheck: {test: [CMD, brine, cluster, status], interval: 10s}

services:
  master1:
    <<: *master
    hostname: master1
    volumes: [master1:/var/lib/brine, ../examples/salt:/srv/salt:ro, ../examples/pillar:/srv/pillar:ro]
  master2: {<<: *master, hostname: master2, volumes: [master2:/var/lib/brine]}
  master3: {<<: *master, hostname: master3, volumes: [master3:/var/lib/brine]}
  web1:
    <<: *image
    hostname: web1
    init: true
    command: [brine-agent, agent]
    configs: [{source: minion, target: /etc/salt/minion}]
    volumes: [web1:/var/lib/brine]

volumes: {master1: {}, master2: {}, master3: {}, web1: {}}

configs:
  master:
    content: |
      pki_dir: /var/lib/brine/pki
      cluster_id: compose
      cluster_peers: [master1, master2, master3]
      cluster_secret: '${CLUSTER_SECRET:?set CLUSTER_SECRET}'
  minion:
    content: |
      pki_dir: /var/lib/brine/pki
      master: [master1, master2, master3]
      grains: {role: web, demo_folder: /srv}
