//! XML elements that know their line.

use roxmltree::{Error, ParsingOptions};

use super::Fault;

const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";

pub struct Document<'a> {
    tree: roxmltree::Document<'a>,
    line_ends: Vec<usize>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        // A document type is harmless unless it declares entities, which can expand without bound.
        let entity = text.lines().position(|line| line.contains("<!ENTITY")).map(|line| line + 1);
        let options = ParsingOptions { allow_dtd: entity.is_none(), ..Default::default() };
        let tree = roxmltree::Document::parse_with_options(text, options).map_err(|error| {
            let (line, cause) = match error {
                Error::DtdDetected => {
                    (entity, "entities are not expanded; write their values out".to_owned())
                }
                Error::NoRootNode => (None, "there is no XML element in it".to_owned()),
                Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
                    (Some(text.lines().count()), format!("the XML is cut short: {error}"))
                }
                _ => (Some(error.pos().row as usize), format!("this is not XML: {error}")),
            };
            Fault { line, cause }
        })?;
        let document =
            Self { tree, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() };
        match document.tree.descendants().find(|node| node.has_tag_name((XINCLUDE, "include"))) {
            Some(node) => Err(Element { node, line_ends: &document.line_ends }
                .fault("other files are not included; put their contents in this one")),
            None => Ok(document),
        }
    }

    pub fn root(&self) -> Element<'_> {
        Element { node: self.tree.root_element(), line_ends: &self.line_ends }
    }
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    node: roxmltree::Node<'a, 'a>,
    line_ends: &'a [usize],
}

impl<'a> Element<'a> {
    pub fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.node.attribute(name)
    }

    pub fn attributes(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.node.attributes().map(|attribute| (attribute.name(), attribute.value()))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node.children().filter(|node| node.is_element()).map(move |node| Self { node, ..self })
    }

    /// Untrimmed, and without any comments inside it.
    pub fn text(self) -> String {
        self.node.children().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
    }

    pub fn line(self) -> usize {
        self.line_ends.partition_point(|&end| end < self.node.range().start) + 1
    }

    pub fn fault(self, cause: impl Into<String>) -> Fault {
        Fault { line: Some(self.line()), cause: cause.into() }
    }
}
