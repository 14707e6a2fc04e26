//! Going round a broken link through libp2p's circuit relay. Circuits are set up only when they are needed.
//!
//! The stranded peer asks a relay to reach the destination. The relay connects to it and has it reserve a place.
//! Then the stranded peer dials the circuit, and runs TLS over it, so the relay reads nothing.

use std::time::Duration;

use bytes::Bytes;
use libp2p::PeerId;
use tokio::time::timeout;

use crate::behaviour::HANDSHAKE_TIMEOUT;
use crate::driver::Order;
use crate::{Error, Mesh};

/// A relay has two handshakes' time to arrange a circuit.
const ARRANGING_TIMEOUT: Duration = HANDSHAKE_TIMEOUT.saturating_mul(2);

impl Mesh {
    /// Connects to `peer` through `relay`. A direct connection replaces it as soon as there is one.
    pub async fn detour(&self, peer: PeerId, relay: PeerId) -> Result<(), Error> {
        self.reach(relay).await?;
        self.arrange(relay, peer.to_bytes().into()).await?;
        self.order(|reply| Order::Dial { peer, relay: Some(relay), reply }).await
    }

    async fn reach(&self, peer: PeerId) -> Result<(), Error> {
        match self.link(peer) {
            Some(link) if link.relay.is_none() => Ok(()),
            _ => self.order(|reply| Order::Dial { peer, relay: None, reply }).await,
        }
    }

    async fn arrange(&self, peer: PeerId, body: Bytes) -> Result<(), Error> {
        let asked = timeout(ARRANGING_TIMEOUT, self.order(|reply| Order::Arrange { peer, body, reply }));
        asked.await.map_err(Error::new)?.map(drop)
    }

    /// A request names the destination that `asker` wants, or is empty if `asker` is the relay and this peer the
    /// destination.
    pub(crate) async fn help_arrange(self, asker: PeerId, request: Bytes) -> Result<(), Error> {
        if request.is_empty() {
            let reserved = self.order(|reply| Order::Reserve { relay: asker, reply });
            return timeout(HANDSHAKE_TIMEOUT, reserved).await.map_err(Error::new)?;
        }
        let destination = PeerId::from_bytes(&request).map_err(Error::new)?;
        self.reach(destination).await?;
        self.arrange(destination, Bytes::new()).await
    }
}
