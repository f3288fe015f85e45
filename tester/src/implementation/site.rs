//! A scratch folder with all that a server needs: a certificate, its key, and a page to serve.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rand::distr::{Alphanumeric, SampleString};
use tempfile::TempDir;

use super::authority::THIS_MACHINE;

/// Enough to span a few dozen packets.
const PAGE_LINES: usize = 400;

pub fn page() -> String {
    (0..PAGE_LINES).map(|line| format!("<p>This is line {line:04} of margay's test page.</p>\n")).collect()
}

/// Makes the certificate some 4 kB long: more than a server may send to an address that it has not validated.
const EXTRA_NAMES: usize = 100;

/// A new certificate for this machine, and its key.
pub fn self_signed() -> io::Result<rcgen::CertifiedKey<rcgen::KeyPair>> {
    // Random, so that certificate compression does not undo it.
    let extra = (0..EXTRA_NAMES).map(|_| format!("{}.test", Alphanumeric.sample_string(&mut rand::rng(), 32)));
    let names = THIS_MACHINE.map(String::from).into_iter().chain(extra);
    rcgen::generate_simple_self_signed(Vec::from_iter(names)).map_err(io::Error::other)
}

pub(super) struct Site(TempDir);

impl Site {
    pub fn new(folder: TempDir, identity: &rcgen::CertifiedKey<rcgen::KeyPair>) -> io::Result<Site> {
        let site = Site(folder);
        std::fs::write(site.path().join("cert.pem"), identity.cert.pem())?;
        std::fs::write(site.path().join("key.pem"), identity.signing_key.serialize_pem())?;
        std::fs::create_dir(site.path().join("www"))?;
        std::fs::write(site.path().join("www/index.html"), page())?;
        Ok(site)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// What a command's placeholders for the site stand for.
    pub fn placeholders(&self) -> BTreeMap<&'static str, String> {
        let files = [("cert", "cert.pem"), ("key", "key.pem"), ("www", "www")];
        files.into_iter().map(|(name, file)| (name, self.path().join(file).display().to_string())).collect()
    }
}
