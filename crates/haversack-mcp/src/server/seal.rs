//! What a client holds for us between two requests, and can neither read nor change.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use haversack::{Error, ErrorKind, Result};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::{SystemRandom, generate};

pub(super) const SECRET_BYTES: usize = 32;

pub(super) struct Seal(LessSafeKey);

impl Seal {
    pub(super) fn of(secret: &[u8]) -> Self {
        let material = Salt::new(HKDF_SHA256, b"haversack-mcp request state 1").extract(secret);
        let key = material.expand(&[], &CHACHA20_POLY1305).expect("a key is short enough");
        Self(LessSafeKey::new(key.into()))
    }

    pub(super) fn random() -> Result<Self> {
        let failed = |_| Error::new(ErrorKind::Config, "the system gives no random numbers");
        let secret: [u8; SECRET_BYTES] = generate(&SystemRandom::new()).map_err(failed)?.expose();
        Ok(Self::of(&secret))
    }

    /// It opens only for the same `purpose`.
    pub(super) fn close(&self, mut bytes: Vec<u8>, purpose: &str) -> Option<String> {
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).ok()?.expose();
        let unique = Nonce::assume_unique_for_key(nonce);
        self.0.seal_in_place_append_tag(unique, Aad::from(purpose), &mut bytes).ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &bytes[..]].concat()))
    }

    pub(super) fn open(&self, sealed: &str, purpose: &str) -> Option<Vec<u8>> {
        let mut sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, bytes) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        Some(self.0.open_in_place(nonce, Aad::from(purpose), bytes).ok()?.to_vec())
    }
}
