//! The evidence that policy goes by. Whoever gives it and whoever reads it name it by one type.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// The status of an HTTP reply.
    Status,
    /// How much had arrived.
    Bytes,
    /// A limit of ours that was passed.
    Limit,
    /// The setting that ended the retries.
    GaveUp,
}

impl Fact {
    /// Its name in reports.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Bytes => "bytes",
            Self::Limit => "limit",
            Self::GaveUp => "gave_up",
        }
    }
}
