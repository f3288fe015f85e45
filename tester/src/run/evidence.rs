//! Builds the files for the records that are kept.

use super::context::Context;
use super::record::Exhibit;
use super::tries::Judged;
use crate::results::{Attachment, CaseResult, Evidence};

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
        let Some(record) = exhibit.record.get().filter(|record| !record.tape.cues.is_empty()) else {
            return Evidence::default();
        };
        let shim = (self.context.dial)();
        let comment = exhibit.mark.and_then(|mark| {
            let (position, packet) = record.marked_datagram(&mark, &*shim)?;
            Some((position, format!("{packet} {}. {fault}", mark.note)))
        });
        let comment = comment.as_ref().map(|(position, text)| (*position, text.as_str()));
        let pcapng = record.tape.recording.borrow_mut().pcapng(&record.key_log, comment);
        let pcapng = pcapng.map_err(|error| self.notes.push(format!("There is no capture of {name}: {error}."))).ok();
        Evidence { pcapng: self.attach(name, "pcapng", pcapng), ..Evidence::default() }
    }

    fn attach(&mut self, name: &str, extension: &str, bytes: Option<Vec<u8>>) -> Option<String> {
        let path = format!("evidence/{name}.{extension}");
        self.attachments.push(Attachment { path: path.clone(), bytes: bytes? });
        Some(path)
    }
}
