# systemd.sh SCRIPT: run it under a systemd that has no units of its own, and can write to no setting of the kernel's.
mkdir cgroups; mount -t cgroup2 none cgroups
group=$PWD/cgroups$(sed -n 's/^0:://p' /proc/self/cgroup)/brine-test-$SRANDOM
mkdir $group
for place in /run /etc/systemd /lib/systemd/system /lib/systemd/system-generators; do mount -t tmpfs none $place; done
mkdir /etc/systemd/system
for target in sysinit basic multi-user; do printf '[Unit]\nAllowIsolate=yes\n' > /lib/systemd/system/$target.target; done
(
  echo $BASHPID > $group/cgroup.procs
  exec unshare --pid --fork --kill-child --mount-proc --cgroup --uts --ipc sh -ec '
    mount --bind -o ro /proc/sys /proc/sys; mount -o remount,bind,ro /sys; mount -t cgroup2 none /sys/fs/cgroup
    exec env container=test /lib/systemd/systemd --unit=multi-user.target --log-target=null --show-status=no'
) &
trap "kill -9 $!; until find $group -depth -type d -delete 2> /dev/null; do sleep 0.1; done" EXIT
disown
inside() { nsenter --pid=/proc/$!/ns/pid_for_children --mount=/proc/$!/ns/mnt --wdns=$PWD "$@"; }
until [[ -S /run/systemd/private ]] && inside systemctl is-active --quiet multi-user.target; do sleep 0.1; done
inside bash $1
