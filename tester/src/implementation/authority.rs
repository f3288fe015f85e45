//! A certificate authority for one run, and the certificates that margay shows to clients.

use std::error::Error;

use base64::prelude::{BASE64_STANDARD, Engine};
use margay_shims::quic::Identity;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CertifiedKey, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use ring::digest::{SHA256, digest};

const TRUSTED: &str = "margay test authority";
pub(super) const THIS_MACHINE: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

type Made<T> = Result<T, Box<dyn Error>>;

/// What a client needs to believe a server.
#[derive(Clone)]
pub struct Trust {
    /// The certificate of the authority.
    pub pem: String,
    /// The SHA-256 of the server's public key, in base 64.
    pub pin: String,
}

fn pin_of(key: &KeyPair) -> String {
    BASE64_STANDARD.encode(digest(&SHA256, &key.subject_public_key_info()))
}

pub struct Authority {
    pub trust: Trust,
    pub identity: Identity,
    /// One from another authority, one that has expired, and one for another name.
    pub discredited: Vec<Identity>,
}

impl Authority {
    /// The sound certificate is for this machine and for `hosts`.
    pub fn new(hosts: &[&str]) -> Made<Authority> {
        let (trusted, stranger) = (issuer(TRUSTED)?, issuer("unknown authority")?);
        let names = [&THIS_MACHINE[..], hosts].concat();
        let (identity, pin) = certify(&trusted, &names, None)?;
        let discredited = [
            certify(&stranger, &names, None)?,
            certify(&trusted, &names, Some(2001))?,
            certify(&trusted, &["elsewhere.invalid"], None)?,
        ];
        Ok(Authority {
            trust: Trust { pem: trusted.pem(), pin },
            identity,
            discredited: discredited.map(|made| made.0).into(),
        })
    }
}

fn issuer(name: &str) -> Made<CertifiedIssuer<'static, KeyPair>> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

/// A certificate for this machine and for `host`, from an authority of its own.
pub(super) fn issue(host: &str) -> Made<(CertifiedKey<KeyPair>, Trust)> {
    let trusted = issuer(TRUSTED)?;
    let signed = sign(&trusted, &[&THIS_MACHINE[..], &[host]].concat(), None)?;
    let trust = Trust { pem: trusted.pem(), pin: pin_of(&signed.signing_key) };
    Ok((signed, trust))
}

fn certify(issuer: &CertifiedIssuer<KeyPair>, names: &[&str], last_year: Option<i32>) -> Made<(Identity, String)> {
    let CertifiedKey { cert, signing_key } = sign(issuer, names, last_year)?;
    let pin = pin_of(&signing_key);
    Ok((Identity::new(vec![cert.into()], signing_key.into())?, pin))
}

/// Each has a key of its own, since a client may be told to trust a key.
fn sign(issuer: &CertifiedIssuer<KeyPair>, names: &[&str], last_year: Option<i32>) -> Made<CertifiedKey<KeyPair>> {
    let mut params = CertificateParams::new(Vec::from_iter(names.iter().map(ToString::to_string)))?;
    params.distinguished_name.push(DnType::CommonName, names[0]);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    params.not_after = last_year.map_or(params.not_after, |year| rcgen::date_time_ymd(year, 1, 1));
    let key = KeyPair::generate()?;
    Ok(CertifiedKey { cert: params.signed_by(&key, issuer)?, signing_key: key })
}
