default:
  folder: /etc/nginx
  user: nginx
  workers: auto
  sites: {}
Debian:
  user: www-data
FreeBSD:
  folder: /usr/local/etc/nginx
  user: www
