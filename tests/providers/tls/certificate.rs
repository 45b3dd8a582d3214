//! A self-signed certificate, made anew for each test so that no private key is kept in a file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

const INTEGER: u8 = 0x02;
const BITS: u8 = 0x03;
const OCTETS: u8 = 0x04;
const UTF8: u8 = 0x0c;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const IP_ADDRESS: u8 = 0x87;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;

// Object identifiers, with their tags and lengths.
const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
const ALTERNATIVE_NAME: &[u8] = b"\x06\x03\x55\x1d\x11";
const EC_PUBLIC_KEY: &[u8] = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";
const CURVE_P256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
const ECDSA_SHA256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";

pub(super) struct Certificate {
    pub(super) der: CertificateDer<'static>,
    pub(super) key: PrivateKeyDer<'static>,
}

impl Certificate {
    pub(super) fn for_address(address: [u8; 4]) -> Self {
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap().as_ref().to_vec();
        let pair = EcdsaKeyPair::from_pkcs8(&P256, &key, &random).unwrap();
        let bits = |bytes: &[u8]| der(BITS, &[&[0], bytes]);
        let algorithm = sequence(&[ECDSA_SHA256]);
        let name = sequence(&[&der(SET, &[&sequence(&[COMMON_NAME, &der(UTF8, &[b"test"])])])]);
        let addresses = der(OCTETS, &[&sequence(&[&der(IP_ADDRESS, &[&address])])]);
        let signed = sequence(&[
            &der(VERSION, &[&der(INTEGER, &[&[2]])]),
            &der(INTEGER, &[&[1]]),
            &algorithm,
            &name,
            &sequence(&[
                &der(UTC_TIME, &[b"000101000000Z"]),
                &der(GENERALIZED_TIME, &[b"99991231235959Z"]),
            ]),
            &name,
            &sequence(&[
                &sequence(&[EC_PUBLIC_KEY, CURVE_P256]),
                &bits(pair.public_key().as_ref()),
            ]),
            &der(EXTENSIONS, &[&sequence(&[&sequence(&[ALTERNATIVE_NAME, &addresses])])]),
        ]);
        let signature = bits(pair.sign(&random, &signed).unwrap().as_ref());
        let der = sequence(&[&signed, &algorithm, &signature]).into();
        Self { der, key: PrivateKeyDer::Pkcs8(key.into()) }
    }

    pub(super) fn pem(&self) -> String {
        let base64 = STANDARD.encode(&self.der);
        format!("-----BEGIN CERTIFICATE-----\n{base64}\n-----END CERTIFICATE-----\n")
    }
}

fn sequence(items: &[&[u8]]) -> Vec<u8> {
    der(SEQUENCE, items)
}

fn der(tag: u8, pieces: &[&[u8]]) -> Vec<u8> {
    let content = pieces.concat();
    let head = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..0x80] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [head, content].concat()
}
