//! Who may do what, and the HTTP API.

use super::Kind::{Any, Bool, Count, Map, Number, Port, RootedPath, Secret, Text, TextList};
use super::Role::Master;
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("publisher_acl", Master, Map, "null", "What each user of the master's machine may run."),
    setting("publisher_acl_blacklist", Master, Map, "null", "The `users` who may publish nothing, and the `modules` that nobody may, root included."),
    setting("sudo_acl", Master, Bool, "false", "Hold commands that are run through `sudo` to the `publisher_acl` of the user who ran them."),
    setting("external_auth", Master, Map, "null", "For each of `pam`, `file`, `sharedsecret` and `ldap`, what its users and groups may run."),
    setting("permissive_acl", Master, Bool, "false", "Give the rules under `*` in `external_auth` also to users who have rules of their own."),
    setting("token_expire", Master, Count, "43200", "Seconds for which a login lasts."),
    setting("token_expire_user_override", Master, Any, "false", "Who may choose how long a login lasts: `true` for all, or a list of users for each system."),
    setting("token_file", Master, Text, "~/.salt_token", "Where commands keep the token of a login."),
    setting("remote_masters", Master, TextList, "[]", "On a machine without a master: the masters that commands use, as `HOST` or `HOST:PORT`."),
    setting("remote_finger", Master, Text, "null", "The fingerprint of their root key, from `salt-key -F master`. Required with `remote_masters`."),
    setting("sharedsecret", Master, Secret, "null", "The password of every user of the `sharedsecret` system."),
    setting("auth.pam.service", Master, Text, "login", "The file in `/etc/pam.d` that checks passwords."),
    setting("auth.ldap.uri", Master, Text, "null", "The directory's URL, or several with spaces between them. It overrides the server, port and `tls`."),
    setting("auth.ldap.server", Master, Text, "localhost", "The directory's host."),
    setting("auth.ldap.port", Master, Port, "389", "The directory's port."),
    setting("auth.ldap.tls", Master, Bool, "false", "Connect with `ldaps`."),
    setting("auth.ldap.starttls", Master, Bool, "false", "Connect with `ldap`, and then start TLS."),
    setting("auth.ldap.no_verify", Master, Bool, "false", "Take any certificate from the directory."),
    setting("auth.ldap.anonymous", Master, Bool, "false", "Search without a bind. A user's password is checked all the same."),
    setting("auth.ldap.basedn", Master, Text, "null", "Where searches start."),
    setting("auth.ldap.scope", Master, Count, "2", "How deep the search for a user goes: 0, 1, or 2 for the whole tree."),
    setting("auth.ldap.binddn", Master, Text, "null", "The account to search with. Without `bindpw`, the user's own name, with `{{ username }}` in it."),
    setting("auth.ldap.bindpw", Master, Secret, "null", "The password of the account to search with."),
    setting("auth.ldap.filter", Master, Text, "null", "The search that finds a user, with `{{ username }}` in it."),
    setting("auth.ldap.groupou", Master, Text, "Groups", "The unit under `basedn` that holds the groups."),
    setting("auth.ldap.groupclass", Master, Text, "posixGroup", "The object class of groups."),
    setting("auth.ldap.accountattributename", Master, Text, "memberUid", "The attribute that holds users' names."),
    setting("auth.ldap.groupattribute", Master, Text, "memberOf", "The attribute that lists a user's groups."),
    setting("auth.ldap.activedirectory", Master, Bool, "false", "Find groups by their `member` attribute, as Active Directory has them."),
    setting("auth.ldap.persontype", Master, Text, "person", "The object class of users in Active Directory."),
    setting("auth.ldap.freeipa", Master, Bool, "false", "Find groups with `group_basedn` and `group_filter`."),
    setting("auth.ldap.group_basedn", Master, Text, "null", "Where FreeIPA's groups are."),
    setting("auth.ldap.group_filter", Master, Text, "null", "The search that finds a user's groups in FreeIPA, with `{{ username }}` in it."),
    setting("rest_cherrypy", Master, Map, "null", "The `port`, `host`, `ssl_crt` and `ssl_key` of the HTTP API and the dashboard. Unset, neither is served."),
    setting("netapi_enable_clients", Master, TextList, "[]", "The clients that the HTTP API offers, such as `local` and `runner`."),
    setting("rest_timeout", Master, Number, "300", "Seconds for which the HTTP API waits for a runner."),
    setting("api_pidfile", Master, RootedPath, "/var/run/salt-api.pid", "Where `salt-api` writes its process id."),
];
