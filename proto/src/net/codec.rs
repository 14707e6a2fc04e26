//! Protobuf over gRPC, with buffers that start small. By default they would take 16 KiB for each idle session.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::BufferSettings;
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

const FIRST_BUFFER_BYTES: usize = 512;
/// Messages that are ready together are sent together, up to this size.
const BATCH_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Codec<Sent, Received>(PhantomData<(Sent, Received)>);

impl<Sent: Message + 'static, Received: Message + Default + 'static> tonic::codec::Codec
    for Codec<Sent, Received>
{
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = ProstDecoder<Received>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Sent, Received>::raw_encoder(BufferSettings::new(FIRST_BUFFER_BYTES, BATCH_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<Sent, Received>::raw_decoder(BufferSettings::new(FIRST_BUFFER_BYTES, BATCH_BYTES))
    }
}
