//! libp2p links between the masters of all sites. It knows nothing of Raft or Salt.
