# Stands in for a restart that takes a while: the service is not ready while the file `hold` exists.
echo "restarted with release $1" >> var/log/shop.log
while [ -e hold ]; do sleep 0.1; done
