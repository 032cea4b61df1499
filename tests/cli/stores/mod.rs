//! States in S3 and GCS buckets.

mod buckets;
mod credentials;
mod faults;
mod requests;
