//! Sites above and below.

use super::Kind::{Bool, Number, Port, RootedPath, TextList};
use super::Role::Master;
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("syndic_master", Master, TextList, "null", "The masters of this site's parents, as `HOST` or `HOST:PORT`. Their other masters are learned."),
    setting("syndic_master_port", Master, Port, "4506", "The port of parents' masters that are listed without one."),
    setting("syndic_finger", Master, TextList, "null", "The fingerprint of each parent's root key, from `salt-key -F master` there. Unset, the first cluster reached at each address is trusted."),
    setting("syndic_functions", Master, TextList, "null", "Globs for the functions that parents may run in this site and below it. Unset, they may run all."),
    setting("syndic_inherit_file_roots", Master, Bool, "false", "Serve the first parent's file roots in place of this site's own. Pillar stays the site's own."),
    setting("syndic_pidfile", Master, RootedPath, "/var/run/salt-syndic.pid", "Where `salt-syndic` writes its process id."),
    setting("mesh_port", Master, Port, "4521", "The port for masters of other sites. It opens only once the site has a parent or a child."),
    setting("mesh_advertise", Master, TextList, "[]", "Where other sites reach `mesh_port`, as `HOST` or `HOST:PORT`, if not at this machine's own addresses."),
    setting("mesh_timeout", Master, Number, "5", "Seconds for which a link to another site may be silent before it counts as down."),
];
