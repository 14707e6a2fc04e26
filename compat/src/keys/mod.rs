//! The cryptography of Salt's protocol, all of it done by AWS-LC.

mod engine;
mod host;
mod keyring;
mod rsa;
mod seal;

pub use host::{Host, Minion, Request, Verdict, identity};
pub use rsa::Rsa;
pub use seal::Seal;

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system's random source works");
    bytes
}
