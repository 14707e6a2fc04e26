//! Stock salt-minions.

use super::Kind::{Bool, Count, Port};
use super::Role::Master;
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("stock_minions", Master, Bool, "null", "Serve unchanged salt-minions. The default is to do so once `brine import salt` has run."),
    setting("publish_port", Master, Port, "4505", "The port on which stock minions wait for jobs. It is open only while they are served."),
    setting("stock_sign_in_rate", Master, Count, "200", "How many sign-ins of stock minions this master takes in a second. The rest try again."),
    setting("request_server_ttl", Master, Count, "0", "Seconds after which a stock minion's request is refused as stale, by the minion's clock. 0 sets no limit."),
];
