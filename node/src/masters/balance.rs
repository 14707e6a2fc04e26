//! Spreading the agents over the masters again, after one has restarted or joined.
//!
//! Each master looks only at its own surplus, and passes that on slowly.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::level;
use brine_proto::wire::Move;
use tokio::time::sleep;

use super::other_states;
use crate::node::Node;

const ROUND: Duration = Duration::from_secs(3);
/// Masters whose agents differ by no more than their mean divided by this are in balance.
const TOLERANCE: u64 = 10;

pub async fn rebalance_forever(node: Arc<Node>) -> anyhow::Result<()> {
    let (rate, mut was_uneven) = (node.options.cluster_rebalance_rate, false);
    loop {
        // The jitter keeps masters from acting on the same figures at the same moment.
        sleep(ROUND.mul_f64(1.0 + fastrand::f64() / 2.0)).await;
        let takers = takers(&node);
        let loads: Vec<_> = takers.iter().map(|(agents, _)| *agents).collect();
        let surplus = surplus(node.presence.own_sessions(), &loads);
        // A master that is about to stop again, as in a roll back, should not have been given agents.
        let has_lasted = std::mem::replace(&mut was_uneven, surplus > 0);
        if has_lasted && rate > 0.0 && node.cluster.has_quorum() && !node.drain.is_on() {
            let count = surplus.min((rate * ROUND.as_secs_f64()).ceil() as u64);
            pass_on(&node, count as usize, takers, rate).await;
        }
    }
}

/// The number of agents, and the address, of each other master that can take some.
fn takers(node: &Node) -> Vec<(u64, String)> {
    (other_states(node).into_iter())
        .filter(|(member, state)| !state.draining && !state.behind && !member.agent_address.is_empty())
        .map(|(member, state)| (state.agents, member.agent_address))
        .collect()
}

/// How many agents a master with `own` should pass on.
fn surplus(own: u64, others: &[u64]) -> u64 {
    let (masters, total) = (others.len() as u64 + 1, own + others.iter().sum::<u64>());
    let gap = others.iter().min().map_or(0, |least| own.saturating_sub(*least));
    if gap <= (total / masters / TOLERANCE).max(1) || own * masters <= total {
        return 0;
    }
    (own - total.div_ceil(masters)).max(1)
}

async fn pass_on(node: &Node, count: usize, mut takers: Vec<(u64, String)>, rate: f64) {
    // One that was asked before and is still here cannot reach the others. An older one cannot be directed.
    let mut movable = node.presence.own_sightings();
    movable.retain(|sighting| !sighting.moving && sighting.level > level::FIRST);
    for sighting in fastrand::choose_multiple(movable, count) {
        let Some((agents, address)) = takers.iter_mut().min() else { return };
        *agents += 1;
        node.hub.ask_to_move(&sighting.id, &Move { masters: vec![address.clone()] });
        sleep(Duration::try_from_secs_f64(rate.recip()).unwrap_or(Duration::MAX)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_master_above_the_mean_passes_agents_on_and_only_across_a_real_gap() {
        assert_eq!(surplus(1500, &[1500, 0]), 500);
        assert_eq!(surplus(2, &[2, 0]), 1);
        assert_eq!(surplus(1, &[1, 0]), 0);
        assert_eq!(surplus(1040, &[1000, 960]), 0);
        assert_eq!(surplus(500, &[2500, 0]), 0);
        assert_eq!(surplus(7, &[]), 0);
    }
}
