use warpwright::memory::{Contents, Known};

/// If this could claim to hold `u64`, a cast would read eight bytes for each one that there is.
struct Byte;

impl Contents for Byte {
    type Element = u64;
    type Length = Known;
}

fn main() {}
