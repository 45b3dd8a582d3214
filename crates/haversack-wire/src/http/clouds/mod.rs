//! What the clouds add to the transport: regions, signatures and their own sources of credentials.

mod address;
#[cfg(feature = "bedrock")]
mod aws;
#[cfg(feature = "entra")]
mod entra;
#[cfg(feature = "vertex")]
mod google;
#[cfg(any(feature = "bedrock", feature = "entra", feature = "vertex"))]
mod token_client;

pub(super) use address::{is_clouds_host, region_of_arn};
#[cfg(feature = "bedrock")]
pub(super) use aws::sign;

use crate::codec::Cloud;
use crate::credentials::CredentialSource;

/// The credentials of the process or its machine, if the cloud's feature is on. Nothing is looked
/// up until the source is asked.
pub(super) fn ambient(cloud: Cloud) -> Option<&'static CredentialSource> {
    match cloud {
        #[cfg(feature = "bedrock")]
        Cloud::Aws => Some(&aws::AMBIENT),
        #[cfg(feature = "vertex")]
        Cloud::Google => Some(&google::AMBIENT),
        #[cfg(feature = "entra")]
        Cloud::Azure => Some(&entra::AMBIENT),
        #[allow(unreachable_patterns, reason = "it is reached unless all three features are on")]
        _ => None,
    }
}

#[cfg(not(feature = "bedrock"))]
pub(super) fn sign(
    _: &crate::credentials::AwsKeys,
    _: &str,
    _: &url::Url,
    _: &mut http::HeaderMap,
    _: &[u8],
) -> crate::error::Result<()> {
    Err(crate::providers::no_bedrock())
}
