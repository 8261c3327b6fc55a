//! The text of a file that a user names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

use super::ManifestError;

pub const MAX_FILE_BYTES: u64 = 32 << 20;

pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// `-` is standard input. The text is UTF-8, or the UTF-16 that a byte-order mark announces.
    pub fn read(path: &Path) -> Result<Self, ManifestError> {
        let (name, bytes) = match path.to_str() {
            Some("-") => ("standard input".to_owned(), read_bounded(io::stdin().lock())),
            _ => (path.display().to_string(), File::open(path).and_then(read_bounded)),
        };
        match bytes {
            Ok(bytes) => Self::decode(name, &bytes),
            Err(error) => Err(ManifestError { place: name, cause: error.to_string() }),
        }
    }

    pub(super) fn decode(name: String, bytes: &[u8]) -> Result<Self, ManifestError> {
        let (text, _, malformed) = UTF_8.decode(bytes);
        let is_unreadable =
            |found| found == '\0' || malformed && found == char::REPLACEMENT_CHARACTER;
        match text.lines().position(|line| line.contains(is_unreadable)) {
            None => Ok(Self { name, text: text.into_owned() }),
            Some(line) => Err(ManifestError {
                place: format!("{name}:{}", line + 1),
                cause: "this is not UTF-8 text; save the file as UTF-8".to_owned(),
            }),
        }
    }
}

fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    Ok(bytes)
}
