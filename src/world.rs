//! The clock and the source of ids, passed in so that tests can replace them.

use jiff::Timestamp;

const HAS_RANDOMNESS: &str = "the operating system gives random bytes";

pub trait World: Send + Sync {
    /// This machine's time. No lock decision rests on it.
    fn now(&self) -> Timestamp;

    /// Sixteen hex digits that no other process will draw.
    fn unique(&self) -> String;

    /// Bytes that nobody can guess, for keys and nonces.
    fn secret(&self) -> [u8; 32];
}

pub struct RealWorld;

#[expect(
    clippy::disallowed_methods,
    reason = "this is the real clock and the real source of randomness"
)]
impl World for RealWorld {
    fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }

    fn unique(&self) -> String {
        format!("{:016x}", getrandom::u64().expect(HAS_RANDOMNESS))
    }

    fn secret(&self) -> [u8; 32] {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).expect(HAS_RANDOMNESS);
        secret
    }
}
