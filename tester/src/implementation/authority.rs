//! A certificate authority for one run, and the certificates that margay shows to clients.

use std::error::Error;

use base64::prelude::{BASE64_STANDARD, Engine};
use margay_shims::quic::Identity;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use ring::digest::{SHA256, digest};

type Made<T> = Result<T, Box<dyn Error>>;

pub struct Authority {
    /// Its own certificate.
    pub pem: String,
    pub identity: Identity,
    /// The SHA-256 of that identity's public key, in base 64.
    pub pin: String,
    /// One from another authority, one that has expired, and one for another name.
    pub discredited: Vec<Identity>,
}

impl Authority {
    /// The sound certificate is for this machine and for `host`.
    pub fn new(host: &str) -> Made<Authority> {
        let (trusted, stranger) = (issuer("margay test authority")?, issuer("unknown authority")?);
        let names = ["localhost", "127.0.0.1", "::1", host];
        let (identity, pin) = certify(&trusted, &names, None)?;
        let discredited = [
            certify(&stranger, &names, None)?,
            certify(&trusted, &names, Some(2001))?,
            certify(&trusted, &["elsewhere.invalid"], None)?,
        ];
        Ok(Authority { pem: trusted.pem(), identity, pin, discredited: discredited.map(|made| made.0).into() })
    }
}

fn issuer(name: &str) -> Made<CertifiedIssuer<'static, KeyPair>> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

/// Each has a key of its own, since a client may be told to trust a key.
fn certify(issuer: &CertifiedIssuer<KeyPair>, names: &[&str], last_year: Option<i32>) -> Made<(Identity, String)> {
    let mut params = CertificateParams::new(Vec::from_iter(names.iter().map(ToString::to_string)))?;
    params.distinguished_name.push(DnType::CommonName, names[0]);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    params.not_after = last_year.map_or(params.not_after, |year| rcgen::date_time_ymd(year, 1, 1));
    let key = KeyPair::generate()?;
    let pin = BASE64_STANDARD.encode(digest(&SHA256, &key.subject_public_key_info()));
    Ok((Identity::new(vec![params.signed_by(&key, issuer)?.into()], key.into())?, pin))
}
