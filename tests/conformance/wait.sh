# Waiting for a condition. The runner copies this into every sandbox.

wait_until() {
    for _ in $(seq 600); do
        "$@" > /dev/null 2>&1 && return
        sleep 0.1
    done
    echo "never: $*"
    "$@" 2>&1
    tail -n 20 run/*/var/log/salt/* out/*.log 2> /dev/null
    exit 1
}

listens() { (: < "/dev/tcp/127.0.0.1/$1"); }

has_ended() { ! pgrep "$1"; }
