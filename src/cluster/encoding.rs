//! The two encodings in which the API server answers. Either is read as JSON.

use std::borrow::Cow;

use http::HeaderMap;
use http::header::CONTENT_TYPE;

use super::protobuf;

type Json<'a> = serde_json::Result<Cow<'a, [u8]>>;

#[derive(Clone, Copy)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    pub fn of(headers: &HeaderMap) -> Self {
        let media_type = headers.get(CONTENT_TYPE).map_or_default(|it| it.as_bytes());
        match media_type.starts_with(protobuf::MEDIA_TYPE.as_bytes()) {
            true => Self::Protobuf,
            false => Self::Json,
        }
    }

    pub fn read_object(self, body: Vec<u8>) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Json => Ok(body),
            Self::Protobuf => protobuf::object_as_json(&body),
        }
    }

    /// Takes the first event off a watch's stream, once all of it has come.
    pub fn take_event<'a>(self, stream: &mut &'a [u8]) -> Option<Json<'a>> {
        match self {
            Self::Json => {
                let line = stream.split_off(..=memchr::memchr(b'\n', stream)?)?;
                Some(Ok(line.into()))
            }
            Self::Protobuf => {
                let event;
                (event, *stream) = protobuf::split_watch_event(stream)?;
                Some(protobuf::watch_event_as_json(event).map(Cow::from))
            }
        }
    }
}
