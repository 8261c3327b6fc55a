//! Files of YAML or JSON documents, read as kubectl reads them and checked as the API server checks them.

mod source;
#[cfg(test)]
mod tests;
mod yaml;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use fairq_engine::{self as engine, Key, Name};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use source::{MAX_FILE_BYTES, Source};
use yaml::Places;
pub use yaml::to_yaml;

use super::{API_VERSION, ApplicationSpec, QueueSpec, crd, validate};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct ManifestError {
    /// `FILE:LINE:COLUMN`, or as much of it as is known.
    pub place: String,
    pub cause: String,
}

/// One object. Its null fields are dropped, as the API server drops them.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    file: Arc<str>,
    places: Places,
}

/// The documents of all the files, in order. `-` is standard input.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>, ManifestError> {
    let mut documents = Vec::new();
    for path in paths {
        let source = Source::read(path)?;
        documents.extend(parse(&source.name, &source.text)?);
    }
    Ok(documents)
}

/// Empty documents are left out, and a list gives its items.
pub fn parse(file: &str, text: &str) -> Result<Vec<Document>, ManifestError> {
    let (file, mut documents): (Arc<str>, _) = (file.into(), Vec::new());
    for (value, places) in yaml::parse(&file, text)? {
        Document { value, file: file.clone(), places }.unpack(&mut documents)?;
    }
    Ok(documents)
}

impl Document {
    fn unpack(mut self, documents: &mut Vec<Self>) -> Result<(), ManifestError> {
        match &self.value {
            Value::Null => {}
            Value::Object(_) if self.kind().is_empty() => {
                return Err(self.error("kind", "is required"));
            }
            Value::Object(_) if self.kind().ends_with("List") => {
                let items = match self.value["items"].take() {
                    Value::Array(items) => items,
                    Value::Null => Vec::new(),
                    _ => return Err(self.error("items", "must be a list")),
                };
                for (value, places) in items.into_iter().zip(self.places.into_items_of("items")) {
                    Self { value, file: self.file.clone(), places }.unpack(documents)?;
                }
            }
            Value::Object(_) => documents.push(self),
            _ => {
                return Err(self.error("", "a document must be a mapping with apiVersion and kind"));
            }
        }
        Ok(())
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Whether the file has this field, such as `spec.max.cpu`, even if it is null there.
    pub fn has(&self, field: &str) -> bool {
        self.places.has(field)
    }

    /// `FILE:LINE:COLUMN` of its start.
    pub fn place(&self) -> String {
        self.place_of("")
    }

    fn place_of(&self, field: &str) -> String {
        let (line, column) = self.places.find(field);
        format!("{}:{line}:{column}", self.file)
    }

    /// An error at a field such as `spec.requests[1].name`, or at the nearest that exists above it.
    pub fn error(&self, field: &str, cause: impl Display) -> ManifestError {
        let object = format!("{} {}", self.kind(), self.name());
        let about = [object.trim(), field].into_iter().filter(|part| !part.is_empty());
        let cause = about.rfold(cause.to_string(), |cause, part| format!("{part}: {cause}"));
        ManifestError { place: self.place_of(field), cause }
    }

    /// The whole document as a `T`, which should deny unknown fields.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ManifestError> {
        serde_path_to_error::deserialize(&self.value)
            .map_err(|error| self.error(error.path().to_string().trim_matches('.'), error.inner()))
    }

    pub fn queue(&self) -> Result<(Name, engine::QueueSpec), ManifestError> {
        let spec = self.checked_spec::<QueueSpec>(&crd::QUEUE)?.to_engine();
        Ok((self.name().into(), spec.map_err(|cause| self.error("", cause))?))
    }

    /// One that names no namespace is in `default`.
    pub fn application(&self) -> Result<(Key, engine::Application), ManifestError> {
        let spec = self.checked_spec::<ApplicationSpec>(&crd::APPLICATION)?.to_engine();
        let namespace = self.value["metadata"]["namespace"].as_str().unwrap_or("default");
        Ok((Key::new(namespace, self.name()), spec.map_err(|cause| self.error("", cause))?))
    }

    fn checked_spec<T>(&self, definition: &Value) -> Result<T, ManifestError>
    where
        T: DeserializeOwned + Default,
    {
        let kind = definition["spec"]["names"]["kind"].as_str().unwrap_or_default();
        for (field, wanted) in [("kind", kind), ("apiVersion", API_VERSION)] {
            if self.value[field] != wanted {
                return Err(self.error(field, format_args!("must be {wanted}")));
            }
        }
        validate::object(definition, &self.value)
            .map_err(|invalid| self.error(&invalid.field, invalid.cause))?;
        let spec = self.value.get("spec").map(T::deserialize).transpose();
        Ok(spec.map_err(|error| self.error("spec", error))?.unwrap_or_default())
    }
}
