//! Builds the files for the records that are kept.

use margay_shims::Story;

use super::context::Context;
use super::record::{Exhibit, Record};
use super::tries::Judged;
use crate::implementation::Log;
use crate::results::{Attachment, CaseResult, Evidence};

/// How much is kept of what one start of a program printed.
const MAX_LOG: u64 = 64 << 10;

pub(super) struct Dossier<'c> {
    context: &'c Context,
    pub attachments: Vec<Attachment>,
    /// Why files are missing.
    pub notes: Vec<String>,
}

impl<'c> Dossier<'c> {
    pub fn new(context: &'c Context) -> Self {
        Dossier { context, attachments: Vec::new(), notes: Vec::new() }
    }

    pub fn add_case(&mut self, Judged { result, exhibits }: Judged) -> CaseResult {
        let named = exhibits.iter().zip(["", ".twin"]);
        let evidence = named.map(|(exhibit, half)| self.add(&format!("cases/{}{half}", result.id), exhibit, ""));
        CaseResult { evidence: evidence.collect(), ..result }
    }

    /// `fault` says what is wrong, for the comment on the marked packet.
    pub fn add(&mut self, name: &str, exhibit: &Exhibit, fault: &str) -> Evidence {
        let record = exhibit.record.get();
        let of_the_session = record.map_or(&[][..], |record| &record.logs);
        let log = printed(exhibit.last_words.as_ref().map_or(of_the_session, std::slice::from_ref));
        let log = self.attach(name, "log", Some(log).filter(|log| !log.is_empty()));
        let Some(record) = record.filter(|record| !record.tape.cues.is_empty()) else {
            return Evidence { log, ..Evidence::default() };
        };
        let (Record { began, tape, trace, blobs, .. }, shim) = (record, (self.context.dial)());
        let mark = exhibit.mark.and_then(|mark| {
            let (at, packet) = trace.marked_packet(&mark, &*shim, blobs)?;
            Some((at, format!("{packet} {}. {fault}", mark.note)))
        });
        let mark = mark.as_ref().map(|(at, text)| (*at, text.as_str()));

        let comment = mark.and_then(|(at, text)| Some((record.datagram_of(at, &*shim)?, text)));
        let pcapng = tape.recording.borrow_mut().pcapng(Some(&self.context.model.protocol), &record.key_log, comment);
        let pcapng = pcapng.map_err(|error| self.notes.push(format!("There is no capture of {name}: {error}."))).ok();
        let (events, reconnections) = (trace.events(), &trace.reconnections[..]);
        let qlog = shim.qlog(&Story { title: name, began: *began, events, blobs, reconnections, mark });
        Evidence { pcapng: self.attach(name, "pcapng", pcapng), qlog: self.attach(name, "qlog", qlog), log }
    }

    fn attach(&mut self, name: &str, extension: &str, bytes: Option<Vec<u8>>) -> Option<String> {
        let path = format!("evidence/{name}.{extension}");
        self.attachments.push(Attachment { path: path.clone(), bytes: bytes? });
        Some(path)
    }
}

fn printed(logs: &[Log]) -> Vec<u8> {
    let mut text = Vec::new();
    for (tail, left_out) in logs.iter().filter_map(|log| log.tail(MAX_LOG).ok()) {
        if left_out > 0 {
            text.extend(format!("[margay left out {left_out} bytes]\n").bytes());
        }
        text.extend(tail);
    }
    text
}
