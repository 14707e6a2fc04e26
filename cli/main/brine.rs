//! The program that holds everything.

fn main() {
    brine_cli::brine(brine_node::run)
}
