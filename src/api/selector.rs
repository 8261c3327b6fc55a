//! Label selectors, as a Queue holds them.

use std::collections::BTreeMap;

use fairq_engine::{self as engine, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must all be present, with these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LabelValue>", extend("maxProperties" = 32, "x-kubernetes-validations" = [rules::LABEL_KEYS]))]
    pub match_labels: BTreeMap<Name, LabelValue>,
    /// Requirements that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub match_expressions: Vec<LabelRequirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [rules::VALUES_SUIT_OPERATOR]))]
pub struct LabelRequirement {
    /// The label's key.
    #[schemars(with = "String", length(max = 317), pattern(rules::LABEL_KEY.regex))]
    pub key: Name,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: LabelOperator,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub values: Vec<LabelValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LabelValue(#[schemars(with = "String", pattern(rules::LABEL_VALUE.regex))] pub Name);

pub(super) fn labels(map: &BTreeMap<Name, LabelValue>) -> engine::Labels {
    map.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect()
}

impl LabelSelector {
    pub fn to_engine(&self) -> engine::Selector {
        let mut selector = engine::Selector::from(&labels(&self.match_labels));
        selector.0.extend(self.match_expressions.iter().map(|term| engine::Requirement {
            key: term.key.clone(),
            operator: match term.operator {
                LabelOperator::In => engine::Operator::In,
                LabelOperator::NotIn => engine::Operator::NotIn,
                LabelOperator::Exists => engine::Operator::Exists,
                LabelOperator::DoesNotExist => engine::Operator::DoesNotExist,
            },
            values: term.values.iter().map(|value| value.0.clone()).collect(),
        }));
        selector
    }
}
