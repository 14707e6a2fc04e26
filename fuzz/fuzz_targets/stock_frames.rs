//! What a stranger can send to the ports for stock minions, in pieces of any size.

#![no_main]

use brine_compat::wire::envelope::Envelope;
use brine_compat::wire::framing::{Decoder, Transport};
use bytes::{Bytes, BytesMut};

/// The frames before the first refusal.
fn frames(transport: Transport, stream: &[u8], piece_bytes: usize) -> Vec<Bytes> {
    let (mut decoder, mut arrived, mut frames) = (Decoder::new(transport), BytesMut::new(), Vec::new());
    for piece in stream.chunks(piece_bytes) {
        arrived.extend_from_slice(piece);
        while let Some(frame) = decoder.next(&mut arrived).transpose() {
            let Ok(frame) = frame else { return frames };
            frames.push(frame);
        }
    }
    frames
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let Some(transport) = stream.first().copied().and_then(Transport::of) else { return };
    let whole = frames(transport, stream, stream.len());
    assert_eq!(whole, frames(transport, stream, 7));
    for message in whole {
        _ = transport.unwrap(&message).and_then(|(_, message)| Envelope::of(message));
    }
});
