//! The two encodings in which the API server answers. Either is read as JSON.

use std::borrow::Cow;

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::protobuf;

/// One page of a list.
pub struct Page<'a> {
    pub metadata: Cow<'a, str>,
    pub items: Box<dyn Iterator<Item = serde_json::Result<Cow<'a, str>>> + Send + 'a>,
}

#[derive(Deserialize)]
struct JsonPage<'a> {
    #[serde(borrow)]
    metadata: &'a RawValue,
    items: Option<Vec<&'a RawValue>>,
}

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

    /// The body of a refusal, or nothing if it cannot be read: the answer's code matters more.
    pub fn read_refusal(self, body: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Json => body.into(),
            Self::Protobuf => {
                protobuf::object_as_json(body).map_or_default(String::into_bytes).into()
            }
        }
    }

    pub fn read_page(self, body: &[u8]) -> serde_json::Result<Page<'_>> {
        Ok(match self {
            Self::Json => {
                let JsonPage { metadata, items } = serde_json::from_slice(body)?;
                let items = items.into_iter().flatten().map(|item| Ok(item.get().into()));
                Page { metadata: metadata.get().into(), items: Box::new(items) }
            }
            Self::Protobuf => {
                let (metadata, items) = protobuf::list_as_json(body)?;
                Page {
                    metadata: metadata.into(),
                    items: Box::new(items.map(|item| Ok(item?.into()))),
                }
            }
        })
    }

    /// Takes the first event off a watch's stream, once all of it has come.
    pub fn take_event<'a>(
        self,
        stream: &mut &'a [u8],
    ) -> Option<serde_json::Result<Cow<'a, [u8]>>> {
        match self {
            Self::Json => {
                let line = stream.split_off(..=memchr::memchr(b'\n', stream)?)?;
                Some(Ok(line.into()))
            }
            Self::Protobuf => {
                let event;
                (event, *stream) = protobuf::split_watch_event(stream)?;
                Some(protobuf::watch_event_as_json(event).map(|json| json.into_bytes().into()))
            }
        }
    }
}
