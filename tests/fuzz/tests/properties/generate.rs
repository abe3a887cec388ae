use fastrand::Rng;

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Mostly short; sometimes near the size of one of the decoders' buffers, or twice that.
pub fn length(random: &mut Rng) -> usize {
    match random.u8(..8) {
        0 => pick(random, &[2048, 3072, 4096]) * random.usize(1..=2) - 3 + random.usize(..7),
        _ => random.usize(..200),
    }
}

/// Random bytes, and copies of earlier runs, so that deflate has something to refer back to.
pub fn bytes(random: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        bytes.extend((0..random.usize(1..20)).map(|_| random.u8(..)));
        let start = random.usize(..bytes.len());
        bytes.extend_from_within(start..bytes.len().min(start + random.usize(..100)));
    }
    bytes.truncate(length);
    bytes
}

pub fn text(random: &mut Rng) -> String {
    let special = [
        '"', '\\', '/', '\n', '\0', '\x7f', 'é', '\u{2028}', '\u{ffff}', '🦀',
    ];
    let character = |random: &mut Rng| match random.u8(..6) {
        0 => pick(random, &special),
        _ => random.alphanumeric(),
    };
    let longest = pick(random, &[3, 20, 250]);
    (0..random.usize(..longest))
        .map(|_| character(random))
        .collect()
}

/// Cuts it short, or changes, adds or removes a byte.
pub fn damaged(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), random.usize(..bytes.len()));
    let byte = if random.bool() {
        random.u8(..)
    } else {
        pick(random, b"\"\\{}[],:-=%.e0\r\n ")
    };
    match random.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes[at] = byte,
        2 => bytes.insert(at, byte),
        _ => _ = bytes.remove(at),
    }
    bytes
}
