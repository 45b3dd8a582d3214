//! The object store that holds artifacts' bytes, if the database does not.

use bytes::Bytes;
use haversack_wire::Result;

#[cfg(not(feature = "object-store-0-14"))]
pub(super) use absent::Objects;
#[cfg(feature = "object-store-0-14")]
pub(super) use present::Objects;

#[cfg(feature = "object-store-0-14")]
mod present {
    use std::sync::Arc;

    use haversack_wire::{Error, ErrorKind};
    use object_store::{ObjectStore, ObjectStoreExt as _};

    use super::{Bytes, Result};

    #[derive(Clone)]
    pub(crate) struct Objects(pub(crate) Arc<dyn ObjectStore>);

    impl Objects {
        pub(crate) async fn put(&self, object: &str, bytes: Bytes) -> Result<()> {
            self.0.put(&object.into(), bytes.into()).await.map(drop).map_err(failed)
        }

        pub(crate) async fn get(&self, object: &str) -> Result<Bytes> {
            self.0.get(&object.into()).await.map_err(failed)?.bytes().await.map_err(failed)
        }

        pub(crate) async fn delete(&self, object: &str) -> Result<()> {
            match self.0.delete(&object.into()).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
                Err(error) => Err(failed(error)),
            }
        }
    }

    /// An object store's own `Debug` may show its credentials.
    impl std::fmt::Debug for Objects {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "{}", self.0)
        }
    }

    fn failed(error: object_store::Error) -> Error {
        let message = match error {
            object_store::Error::NotFound { .. } => {
                "the artifact's bytes are not in the object store; check that every process uses \
                 the same bucket or folder"
            }
            _ => "the object store that holds artifacts failed; check its address and credentials",
        };
        Error::new(ErrorKind::Store, message).with_source(error)
    }
}

#[cfg(not(feature = "object-store-0-14"))]
mod absent {
    use super::{Bytes, Result};

    #[derive(Clone, Debug)]
    pub(crate) enum Objects {}

    impl Objects {
        pub(crate) async fn put(&self, _: &str, _: Bytes) -> Result<()> {
            match *self {}
        }

        pub(crate) async fn get(&self, _: &str) -> Result<Bytes> {
            match *self {}
        }

        pub(crate) async fn delete(&self, _: &str) -> Result<()> {
            match *self {}
        }
    }
}
