# `brine demo` runs this in bash, with its own path and a temporary folder that holds the examples.
# Three masters and five agents on loopback apply that tree, and lose their leader in mid-run.
# Then two lower sites join them.
# Everything is written under the folder, which goes at the end. With KEEP=1, that is at Ctrl-C.
set -euo pipefail

brine=$1 demo=$2
subnet=127.77.$(($$ % 250))
top="[$subnet.1, $subnet.2, $subnet.3]"
masters=(master1 master2 master3)
web=(web1 web2 web3)
agents=("${web[@]}" db1 db2)
declare -A sites=([east]=web4 [west]=db3)
declare -A pids

"$brine" links "$demo/bin" > /dev/null
ln -s "$brine" "$demo/bin/brine"
export PATH=$demo/bin:$PATH SALT_CONFIG_DIR=$demo/master1

clean_up() {
    rm -f "$demo"/machines/*/hold
    kill "${pids[@]}" 2> /dev/null || true
    wait
    rm -rf "$demo"
}
trap clean_up EXIT

step() { printf '\n== %s\n' "$*"; }
show() { printf '$ %s\n' "$*"; "$@"; }
fail() { echo "demo: $*" >&2; tail -n 5 "$demo"/*/log >&2; exit 1; }

wait_until() {
    local what=$1 deadline=$((SECONDS + 60))
    shift
    until "$@" > /dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "timed out waiting until $what"
        sleep 0.1
    done
}

start() {
    "$1" -c "$demo/$2" 2>> "$demo/$2/log" &
    pids[$2]=$!
}

start_agent() {
    mkdir "$demo/$1"
    cat > "$demo/$1/minion" <<SETTINGS
id: $1
master: $2
master_port: 24506
root_dir: $demo/$1
grains: {role: ${1%?}, demo_folder: $demo/machines}
SETTINGS
    start salt-minion "$1"
}

count_is() { [[ $("${@:3}" | grep -cE "$2") == "$1" ]]; }
restarts() { cat "$demo"/machines/web*/var/log/shop.log; }

step "Starting three masters"
secret=$(head -c 24 /dev/urandom | base64)
password=$(head -c 9 /dev/urandom | base64 | tr +/ xy)
for number in 1 2 3; do
    mkdir "$demo/master$number"
    cat > "$demo/master$number/master" <<SETTINGS
id: master$number
interface: $subnet.$number
ret_port: 24506
cluster_pool_port: 24520
mesh_port: 24521
cluster_id: demo
cluster_peers: $top
cluster_secret: '$secret'
root_dir: $demo/master$number
file_roots: {base: [$demo/salt]}
pillar_roots: {base: [$demo/pillar]}
state_output: terse
state_verbose: False
rest_cherrypy: {host: $subnet.$number, port: 28000, disable_ssl: True}
netapi_enable_clients: [local, local_async, runner, wheel]
sharedsecret: '$password'
external_auth: {sharedsecret: {demo: [.*, '@runner', '@wheel']}}
SETTINGS
    start salt-master "master$number"
done
wait_until "the masters have formed a cluster" count_is 3 '"reachable": true' brine cluster status --out=json

step "Starting five agents, and accepting their keys"
for agent in "${agents[@]}"; do start_agent "$agent" "$top"; done
wait_until "all keys are pending" count_is ${#agents[@]} '^(web|db)' salt-key -l unaccepted
show salt-key -y -A
wait_until "all agents are connected" count_is ${#agents[@]} '^- ' salt-run manage.present
show brine cluster status

step "A dry run changes nothing"
show salt web1 state.apply test=True
[[ ! -e $demo/machines ]] || fail "the dry run wrote files"

step "Applying the tree"
show salt '*' state.apply

step "Rolling out release 2.0, and killing the leader while the web servers restart"
leader=$(brine cluster status --out=json | sed -n 's/.*"leader": "\(.*\)".*/\1/p')
sed -i "s/release: '1.0'/release: '2.0'/" "$demo/pillar/web.sls"
for agent in "${web[@]}"; do touch "$demo/machines/$agent/hold"; done
echo "\$ salt '*' state.apply    # on $leader, the leader"
salt -c "$demo/$leader" '*' state.apply > "$demo/results" &
command=$!
wait_until "the web servers are restarting" count_is ${#web[@]} 'release 2.0' restarts
echo "\$ kill -9 ${pids[$leader]}    # $leader"
{ kill -9 "${pids[$leader]}" && wait "${pids[$leader]}"; } 2> /dev/null || true
rm "$demo"/machines/*/hold
wait $command || fail "the command failed: $(cat "$demo/results")"
cat "$demo/results"

step "Every result arrived once, and every restart ran once"
for agent in "${agents[@]}"; do
    results=$(grep -cx "$agent:" "$demo/results" || true)
    restarted=$(grep -sc 'release 2.0' "$demo/machines/$agent/var/log/shop.log" || true)
    echo "$agent: $results result${restarted:+, $restarted restart}"
    [[ $results == 1 && ${restarted:-1} == 1 ]] || fail "$agent did not run exactly once"
done

step "Starting $leader again"
start salt-master "$leader"
for master in "${masters[@]}"; do
    wait_until "$master sees the others" count_is 3 '"reachable": true' brine cluster status -c "$demo/$master" --out=json
done
show brine cluster status

step "Adding two lower sites, each with its own master and pillar, and the top's files"
host=10
for site in "${!sites[@]}"; do
    host=$((host + 1))
    mkdir "$demo/$site"
    cp -r "$demo/pillar" "$demo/$site"
    cat > "$demo/$site/master" <<SETTINGS
id: $site-master
interface: $subnet.$host
ret_port: 24506
mesh_port: 24521
cluster_id: $site
syndic_master: $top
syndic_master_port: 24506
syndic_inherit_file_roots: True
auto_accept: True
root_dir: $demo/$site
pillar_roots: {base: [$demo/$site/pillar]}
SETTINGS
    start salt-master "$site"
    start_agent "${sites[$site]}" "$subnet.$host"
done
wait_until "both sites have asked to join" count_is ${#sites[@]} '^(east|west)' salt-key -l unaccepted
show salt-key -y -A
wait_until "their agents are known at the top" count_is $((${#agents[@]} + ${#sites[@]})) '^- ' salt-run manage.present
show brine mesh status
show salt --site east,west '*' state.apply
show brine mesh trace web4

step "The dashboard is on every master"
echo "http://$subnet.1:28000/    name: demo    password: $password"
if [[ ${KEEP:-} != 1 ]]; then
    echo "The fleet stops now. To look around in it, run brine demo --keep, or make demo KEEP=1."
else
    cat <<HELP

The fleet stays up until you press Ctrl-C. In another terminal:

    export PATH=$demo/bin:\$PATH SALT_CONFIG_DIR=$SALT_CONFIG_DIR
    salt '*' test.ping
    brine agents
    brine mesh status

The tree is in $demo/salt and $demo/pillar, and what it wrote is in $demo/machines.
HELP
    trap 'exit 0' INT TERM
    wait
fi
