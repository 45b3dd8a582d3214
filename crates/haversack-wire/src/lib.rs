//! Messages, schemas, providers and HTTP for haversack.
