//! The program that holds everything.

use brine_node::repair;

fn main() {
    let master = brine_cli::Master {
        run: brine_node::run,
        check: repair::check,
        diagnose: repair::diagnose,
        save_backup: repair::save_backup,
        verify_backup: repair::verify_backup,
        restore: repair::restore,
        recover: repair::recover,
        rebuild: repair::rebuild,
    };
    brine_cli::brine(&master, brine_chaos::main)
}
