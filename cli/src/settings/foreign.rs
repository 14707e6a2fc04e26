//! Settings that Brine does not act on, and what leaving each one out means.
//!
//! Names are separated by white space. One that ends in `*` stands for all that begin so.

use brine_proto::settings::{Role, known_to};
use brine_proto::{Value, suggest};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It asks for nothing.
    Silent,
    Needless(&'static str),
    /// The rest of a sentence that starts with the name.
    Ignored(String),
    Unsafe(&'static str),
}

/// Settings that protect something while they are on, or not empty, and what to do instead.
#[rustfmt::skip]
pub const UNSAFE: &[(&str, &str)] = &[
    ("open_mode", "Brine always checks keys; `auto_accept: true` admits every new agent."),
    ("client_acl_blacklist", "Its name is `publisher_acl_blacklist` now; rename it."),
    ("verify_master_pubkey_sign always_verify_signature", "Pin the cluster with `master_finger`, from `salt-key -F master`, and remove the setting."),
    ("cluster_pub_fingerprint", "Masters know each other by `cluster_secret`; remove the setting."),
    ("disable_modules whitelist_modules whitelist_state_modules disable_returners", "Every built-in module can be called; remove the setting if that is acceptable."),
    ("sudo_user", "Jobs run as the agent's own user; set `user` to the one that they should run as."),
    ("key_pass cluster_key_pass signing_key_pass", "Private keys are protected by file modes, not by a passphrase; remove the setting if that is enough."),
    ("fips_mode", "Brine's cryptography is not built as a FIPS module; remove the setting if none is required."),
    ("ssl", "Every connection uses TLS with the cluster's own certificates, and no other authority is asked; remove the setting."),
    ("gitfs_env_whitelist gitfs_env_blacklist", "Rename it to `gitfs_saltenv_whitelist` or `gitfs_saltenv_blacklist`."),
    ("grains_blacklist", "Agents send all their grains to the masters; remove the setting if that is acceptable."),
];

/// Settings whose purpose Brine meets anyway, and how.
#[rustfmt::skip]
pub const NEEDLESS: &[(&str, &str)] = &[
    ("master_type master_alive_interval master_failback* master_shuffle master_tries random_master auth_tries \
      auth_retries auth_safemode ping_interval recon_* random_reauth_delay random_startup_delay retry_dns* \
      resolve_dns_fallback rejected_retry restart_on_error acceptance_wait_time_max tcp_keepalive* \
      tcp_reconnect_backoff tcp_authentication_retries",
     "agents watch their connection, fail over between masters, and retry for ever with jitter"),
    ("return_retry_* request_channel_*", "a return waits on the agent until the cluster has committed it"),
    ("order_masters", "masters need no setting to take sites below them"),
    ("syndic_wait syndic_failover syndic_retries syndic_event_forward_timeout syndic_jid_forward_cache_hwm syndic_log_file \
      syndic_dir",
     "the masters relay between sites, know whom to wait for, and keep results until the parent has them"),
    ("enable_fqdns_grains grains_cache grains_cache_expiration", "grains are gathered in milliseconds, with no DNS look-up"),
    ("worker_threads worker_pools* sock_pool_size multiprocessing master_async_mworker master_mworker_max_inflight \
      con_cache key_cache memcache_* cache_sreqs loop_interval maintenance_interval",
     "work is spread over the cores as it arrives"),
    ("transport zmq_* pub_hwm ipc_mode ipc_write_buffer serial tcp_master_* tcp_pub_port tcp_pull_port \
      publish_timeout publish_drain_timeout pub_server_write_queue_size file_buffer_size salt_cp_chunk_size",
     "each agent has one connection, which carries only its own jobs and files"),
    ("sign_pub_messages minion_sign_messages require_minion_sign_messages drop_messages_signature_fail \
      master_sign_* master_use_pubkey_signature master_pubkey_signature rotate_aes_key ping_on_rotate publish_session \
      request_server_aes_session keysize encryption_algorithm signing_algorithm publish_signing_algorithm \
      cluster_encryption_algorithm disable_aes_with_tls minimum_auth_version",
     "agents use TLS 1.3 between Ed25519 keys, and the masters derive and rotate the keys of stock minions by themselves"),
    ("cluster_pki_dir cluster_isolated_filesystem cluster_mode", "masters replicate keys and jobs, and share no folder"),
    ("fileserver_list_cache_time fileserver_interval roots_update_interval", "an edit to the roots counts from the next job on"),
    ("gitfs_provider git_pillar_provider gitfs_pubkey git_pillar_pubkey gitfs_global_lock git_pillar_global_lock \
      git_pillar_verify_config fileserver_verify_config",
     "masters fetch with the `git` program, each into a cache of its own"),
    ("publish_port", "an agent has one connection, to `master_port`"),
    ("unique_jid", "job ids are unique in the cluster"),
    ("verify_env", "missing folders are made as they are needed"),
    ("cython_enable enable_zip_modules optimization_order", "the modules are compiled in"),
];

/// The rest of Salt's settings.
const UNSUPPORTED: &str = "
    add_proxymodule_to_opts allow_minion_key_revoke api_* append_minionid_config_dirs archive_jobs
    auth.* auth_events* auth_mode beacons* bootstrap_delay cache cache_jobs
    client_acl* cluster_auto_replace_voters cluster_demote_cooldown cluster_max_*
    cluster_min_voters cluster_voter_* cmd_safe color_theme decrypt_pillar* detect_remote_minions discovery
    django_auth_* dummy_pub eauth_* enable_gpu_grains enable_legacy_startup_events enable_lspci
    enable_ssh_minions enforce_mine_cache engines event_* ext_job_cache
    features file_recv* fileserver_* git_pillar_* gitfs_* gpg_cache* grains_refresh_*
    hgfs_* http_* id_function ipv6 job_cache* keep_acl_in_token keep_jobs key_logfile keys.cache_driver
    log_datefmt* log_dir log_fmt_* log_granular_levels log_rotate_* maintenance_niceness master_job_cache
    master_roots master_stats* master_tops* master_uri_format max_minions max_open_files
    metrics min_extra_mods mine_* minion_data_cache* minion_jid_queue_hwm minion_restart_command minionfs_*
    module_executors modules_max_memory multifunc_ordered mworker_* netapi_*
    out.table.* outputter_dirs pass_* password peer peer_run
    pillar.cache_driver pillar_cache* pillar_opts pillar_version preserve_minion_cache
    providers proxy_* pub_ret pub_server_niceness queue_dirs range_server reactor* regen_thin
    remote_minions_port req_server_niceness resource_pillar_key rest_* return returner_dirs
    runner_returns s3fs_* saltpip_* schedule* search sls_list snapper_* source_address
    source_interface_name source_publish_port source_ret_port sqlite_queue_dir ssh_* start_event_grains
    startup_states state_aggregate svnfs_* syndic_* thin_* thorium*
    top_file tracing update_restart_services update_url use_master_when_local
    use_os_truststore use_superseded username winrepo_*
";

fn lists(names: &str, name: &str) -> bool {
    names
        .split_whitespace()
        .any(|listed| listed.strip_suffix('*').map_or(listed == name, |start| name.starts_with(start)))
}

/// Judges a setting that is not in this role's table.
pub fn judge(role: Role, name: &str, value: &Value) -> Verdict {
    let find = |table: &[(&str, &'static str)]| {
        table.iter().find(|(names, _)| lists(names, name)).map(|(_, why)| *why)
    };
    let (other_role, other_file) =
        if role == Role::Master { (Role::Agent, "minion") } else { (Role::Master, "master") };
    let is_empty = matches!(value, Value::Null | Value::List(_) | Value::Map(_)) && !value.is_truthy();
    if let Some(why) = find(UNSAFE) {
        if value.is_truthy() { Verdict::Unsafe(why) } else { Verdict::Silent }
    } else if let Some(why) = find(NEEDLESS) {
        Verdict::Needless(why)
    } else if known_to(other_role).any(|setting| setting.name == name) {
        Verdict::Ignored(format!("has no effect in this file; it belongs in `{other_file}`"))
    } else if !lists(UNSUPPORTED, name) {
        Verdict::Ignored(match suggest::closest(name, spellings(role)) {
            Some(guess) => format!("is not a setting; did you mean `{guess}`?"),
            None => "is not a setting; only `config.get` and `opts` will see it".to_owned(),
        })
    } else if is_empty {
        Verdict::Silent
    } else {
        Verdict::Ignored("is a setting of Salt's that has no effect in Brine".to_owned())
    }
}

/// The names that a typing error may have meant, the unsafe ones among them.
fn spellings(role: Role) -> impl Iterator<Item = &'static str> {
    let guarded = UNSAFE.iter().flat_map(|(names, _)| names.split_whitespace());
    known_to(role).map(|setting| setting.name).chain(guarded)
}
