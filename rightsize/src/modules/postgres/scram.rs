//! The client's side of SCRAM-SHA-256 (RFC 5802 and 7677), for a server whose data has come with
//! its image.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

pub(super) const MECHANISM: &str = "SCRAM-SHA-256";

/// The length of a block of SHA-256.
const BLOCK: usize = 64;

/// Far above the 4096 that a server uses unless it is told otherwise.
const ITERATION_LIMIT: u32 = 1 << 20;

/// The first message, after its header `n,,`. The server takes the user's name from the greeting.
pub(super) fn introduction(nonce: &str) -> String {
    format!("n=,r={nonce}")
}

/// The last message. `None` if `challenge` is none.
pub(super) fn proof(password: &str, introduction: &str, challenge: &str) -> Option<String> {
    let attribute = |name| challenge.split(',').find_map(|it| it.strip_prefix(name));
    let salt = BASE64_STANDARD.decode(attribute("s=")?).ok()?;
    let iterations = attribute("i=")?.parse().ok().filter(|&count| count <= ITERATION_LIMIT)?;
    let mut round = hmac(password.as_bytes(), &[&salt[..], &1u32.to_be_bytes()].concat());
    let mut salted = round;
    for _ in 1..iterations {
        round = hmac(password.as_bytes(), &round);
        salted = xor(salted, round);
    }
    let (key, answer) = (hmac(&salted, b"Client Key"), format!("c=biws,r={}", attribute("r=")?));
    let dialogue = [introduction, challenge, &answer].join(",");
    let signature = hmac(&Sha256::digest(key), dialogue.as_bytes());
    Some(format!("{answer},p={}", BASE64_STANDARD.encode(xor(key, signature))))
}

fn hmac(key: &[u8], message: &[u8]) -> [u8; 32] {
    let mut block = if key.len() > BLOCK { Sha256::digest(key).to_vec() } else { key.to_vec() };
    block.resize(BLOCK, 0);
    let hash = |padding: u8, data: &[u8]| {
        let padded: Vec<u8> = block.iter().map(|byte| byte ^ padding).collect();
        Sha256::new().chain_update(padded).chain_update(data).finalize()
    };
    hash(0x5c, &hash(0x36, message)).into()
}

fn xor(one: [u8; 32], other: [u8; 32]) -> [u8; 32] {
    std::array::from_fn(|index| one[index] ^ other[index])
}
