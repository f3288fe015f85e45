//! The endpoint's own transport parameters.

use margay_models::tree::IntWire;

use crate::quic::Version;
use crate::wire::{Writer, widened};

const ORIGINAL_DESTINATION_CONNECTION_ID: u64 = 0x00;
const INITIAL_SOURCE_CONNECTION_ID: u64 = 0x0f;
const RETRY_SOURCE_CONNECTION_ID: u64 = 0x10;
const VERSION_INFORMATION: u64 = 0x11;

/// Sent unless a scenario says otherwise. They leave a peer room, and let it free a forgotten connection soon.
const INTEGERS: [(u64, u64); 8] = [
    (0x01, 10_000),  // max_idle_timeout
    (0x04, 1 << 20), // initial_max_data
    (0x05, 1 << 18), // initial_max_stream_data_bidi_local
    (0x06, 1 << 18), // initial_max_stream_data_bidi_remote
    (0x07, 1 << 18), // initial_max_stream_data_uni
    (0x08, 100),     // initial_max_streams_bidi
    (0x09, 100),     // initial_max_streams_uni
    (0x0e, 4),       // active_connection_id_limit
];

#[derive(Default)]
pub(super) struct Parameters {
    chosen: Vec<(u64, Vec<u8>)>,
    omitted: Vec<u64>,
    /// The list ends with a parameter that claims more bytes than are left.
    pub ragged: bool,
}

impl Parameters {
    /// Takes the place of the default; a second one with the same ID is sent as well.
    pub fn choose(&mut self, id: u64, value: Vec<u8>) {
        self.omit(id);
        self.chosen.push((id, value));
    }

    pub fn omit(&mut self, id: u64) {
        self.omitted.push(id);
    }

    /// A server also gives the client's first Destination Connection ID, and the source of a Retry that was followed.
    pub fn encode(
        &self,
        scid: &[u8],
        [original_dcid, retry_scid]: [Option<&[u8]>; 2],
        version: Version,
        wide: bool,
    ) -> Vec<u8> {
        let integers = INTEGERS.into_iter().map(|(id, number)| {
            let mut value = Vec::new();
            value.varint(number);
            (id, widened(&value, wide.into()))
        });
        let ids = [
            (INITIAL_SOURCE_CONNECTION_ID, Some(scid)),
            (ORIGINAL_DESTINATION_CONNECTION_ID, original_dcid),
            (RETRY_SOURCE_CONNECTION_ID, retry_scid),
        ];
        let ids = ids.into_iter().filter_map(|(id, cid)| Some((id, cid?.to_vec())));
        let versions =
            (version != Version::V1).then(|| (VERSION_INFORMATION, (version.number() as u32).to_be_bytes().repeat(2)));
        let defaults = ids.chain(integers).chain(versions).filter(|(id, _)| !self.omitted.contains(id));

        let mut bytes = Vec::new();
        for (id, value) in defaults.chain(self.chosen.iter().cloned()) {
            let mut parameter = Vec::new();
            parameter.varint(id);
            parameter.prefixed(&value, IntWire::Varint);
            bytes.extend(widened(&parameter, if wide { 2 } else { 0 }));
        }
        if self.ragged {
            // A reserved ID, and a length of two with one byte after it.
            bytes.extend([27, 2, 0]);
        }
        bytes
    }
}
