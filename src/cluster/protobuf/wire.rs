//! Protobuf's wire format: a message is a run of numbered fields.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("malformed protobuf")]
pub struct Malformed;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(i64),
    Bytes(&'a [u8]),
    Absent,
}

impl<'a> Value<'a> {
    pub fn number(self) -> Result<i64, Malformed> {
        match self {
            Self::Number(number) => Ok(number),
            Self::Absent => Ok(0),
            Self::Bytes(_) => Err(Malformed),
        }
    }

    pub fn bytes(self) -> Result<&'a [u8], Malformed> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Absent => Ok(&[]),
            Self::Number(_) => Err(Malformed),
        }
    }
}

/// Takes the first field off a message that is not empty.
pub fn take_field<'a>(message: &mut &'a [u8]) -> Result<(u64, Value<'a>), Malformed> {
    let varint = |bytes: &mut &[u8]| leb128::read::unsigned(bytes).map_err(|_| Malformed);
    let key = varint(message)?;
    let length = match key & 7 {
        VARINT => return Ok((key >> 3, Value::Number(varint(message)?.cast_signed()))),
        FIXED_64 => 8,
        FIXED_32 => 4,
        DELIMITED => varint(message)?.try_into().map_err(|_| Malformed)?,
        _ => return Err(Malformed),
    };
    Ok((key >> 3, Value::Bytes(message.split_off(..length).ok_or(Malformed)?)))
}

pub fn find(mut message: &[u8], wanted: u64) -> Result<Value<'_>, Malformed> {
    while !message.is_empty() {
        let (number, value) = take_field(&mut message)?;
        if number == wanted {
            return Ok(value);
        }
    }
    Ok(Value::Absent)
}

/// A message being written, whose fields are text or other messages.
#[derive(Default)]
pub struct Draft(Vec<u8>);

impl Draft {
    pub fn with(mut self, number: u64, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        for varint in [number << 3 | DELIMITED, value.len() as u64] {
            // Writing to memory cannot fail.
            let _ = leb128::write::unsigned(&mut self.0, varint);
        }
        self.0.extend_from_slice(value);
        self
    }
}

impl AsRef<[u8]> for Draft {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
