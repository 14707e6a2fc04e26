//! What to install for a function that nobody on this machine provides.

use brine_sls::python;

/// The execution and state modules that come with Salt 3008 on Linux.
const IN_SALT: &str = "
    acl alias aliases alternatives ansible apache apache_conf apache_module apache_site apf archive
    artifactory asymmetric at baredoc bcache beacon beacons blockdev bridge cassandra_cql celery chef
    chronos chroot cloud cmd config cp cron cryptdev data debconf defaults devinfo devmap dig disk dnsutil
    environ etcd ethtool event extfs file firewall firewalld git gpg grains group hashutil highstate_doc
    host hosts http idem incron ini ip ipset iptables iwtools jinja kernelpkg key keyboard kmod locale
    locate log logrotate loop lowpkg lvm makeconf match mine minion module mount mysql nacl netaddress
    network nfs3 nftables npm ntp oracle osquery out pam partition pillar pip pkg pkg_resource pkgbuild
    pkgrepo postgres postgres_cluster postgres_database postgres_extension postgres_group postgres_initdb
    postgres_language postgres_privileges postgres_schema postgres_tablespace postgres_user process proxy ps
    publish puppet pyenv quota rabbitmq rabbitmq_cluster rabbitmq_plugin rabbitmq_policy rabbitmq_upstream
    rabbitmq_user rabbitmq_vhost raid random restartcheck ret rsync salt salt_proxy salt_version saltcheck
    saltcloud saltutil schedule scp scsi sdb seed selinux service shadow slack slsutil smbios snapper
    sqlite3 ssh ssh_auth ssh_known_hosts ssh_pki state stateconf status supervisord sys sysctl sysfs
    syslog_ng system test textfsm timezone tls udev uptime user vagrant virtualenv vsphere webutil x509 xfs
    xml yaml zk_concurrency
";

/// Globs of the modules that have moved out of Salt, with the extension that has them now.
const IN_EXTENSIONS: &[(&str, &str)] = &[
    ("boto*", "saltext-boto3"),
    ("consul", "saltext-consul"),
    ("docker*", "saltext-dockermod"),
    ("kubernetes", "saltext-kubernetes"),
    ("mysql_*", "saltext-mysql"),
    ("vault*", "saltext-vault"),
    ("zabbix*", "saltext-zabbix"),
    ("zfs", "saltext-zfs"),
    ("zpool", "saltext-zfs"),
];

/// Modules that Salt had up to 3007, and that now need an extension or that release.
const DROPPED: &str = "
    acme augeas composer ddns gem haproxy hg htpasswd lxc lxd memcached mongodb* nginx pecl postfix rbenv
    redis rvm supervisord sysrc virt webutil
";

pub const INSTALL_SALT: &str =
    "install Salt on this machine (its `salt-common` package, or `pip install salt`)";

/// A sentence, or nothing if the module is not known to exist or Salt is there and simply lacks the function.
pub fn for_module(module: &str, has_salt: bool) -> Option<String> {
    let lists = |globs: &str| globs.split_whitespace().any(|glob| python::fnmatch(glob, module));
    let salt_and = if has_salt { String::new() } else { format!("{INSTALL_SALT}, and ") };
    if let Some((_, package)) = IN_EXTENSIONS.iter().find(|(glob, _)| lists(glob)) {
        Some(format!("To use it, {salt_and}run `salt-pip install {package}`."))
    } else if lists(IN_SALT) {
        (!has_salt).then(|| format!("If it is one of Salt's, {INSTALL_SALT} and Brine will use that."))
    } else {
        lists(DROPPED).then(|| {
            format!("Salt 3008 dropped `{module}`: install Salt 3006 or an extension with it, or copy it into the tree.")
        })
    }
}
