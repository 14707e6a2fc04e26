# What the drills share. The runner copies the scripts beside a case into its sandbox.

. ./wait.sh

brine() { "$(readlink -f "$(command -v salt)")" "$@"; }

# With `input`, a command that printed nothing fails. A plain `jq -e` of version 1.6 would pass it.
holds() { jq -en "input | $1"; }

# Gives each name a network namespace on one bridge, at 192.0.2.1 and so on. The sandbox itself is 192.0.2.100.
lan() {
    local name number=0
    mount -t tmpfs run /run
    ip link add lan type bridge && ip address add 192.0.2.100/24 dev lan && ip link set lan up
    for name; do
        number=$((number + 1))
        ip netns add "$name"
        ip link add "port$number" master lan up type veth peer name eth0 netns "$name"
        ip -n "$name" address add "192.0.2.$number/24" dev eth0
        ip -n "$name" link set eth0 up && ip -n "$name" link set lo up
    done
}

# Masters m1 to m3 and the agent web1, on loopback, keep everything under disk/NAME.
settings() {
    mkdir -p "conf/$1"
    { echo "id: $1"; echo "root_dir: $PWD/disk/$1"; echo "log_file: $PWD/out/$1.log"; cat; } > "conf/$1/$2"
}

master() {
    settings "m$1" master << END
interface: 127.0.0.$1
cluster_peers: [127.0.0.1, 127.0.0.2, 127.0.0.3]
cluster_secret: drill
auto_accept: true
pillar_roots: {base: [$PWD/pillar]}
END
    setsid salt-master -c "conf/m$1" > /dev/null 2>> "out/m$1.err" &
    echo $! > "out/m$1.pid"
}

agent() {
    echo "master: [127.0.0.1, 127.0.0.2]" | settings web1 minion
    setsid salt-minion -c conf/web1 > /dev/null 2>&1 &
    echo $! > out/web1.pid
}

start_fleet() { master 1; master 2; master 3; agent; wait_until salt -c conf/m1 web1 test.ping; }
