//! The patterns and CEL rules of the schemas. Each rule has a twin in Rust, for files read offline.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use fairq_engine::ROOT_QUEUE;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{MAX_QUEUE_NAME, duration};

pub struct Pattern {
    /// The API server's refusal quotes this, so the names of its groups say what it wants.
    pub regex: &'static str,
    pub message: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    const fn new(regex: &'static str, message: &'static str) -> Self {
        Self { regex, message, compiled: OnceLock::new() }
    }

    pub fn matches(&self, text: &str) -> bool {
        let compiled = self.compiled.get_or_init(|| Regex::new(self.regex).ok());
        compiled.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    pub fn find(regex: &str) -> Option<&'static Self> {
        let all = [&QUANTITY, &SHARE, &OBJECT_NAME, &LABEL_KEY, &LABEL_VALUE, &REQUEST_NAME];
        all.into_iter().find(|pattern| pattern.regex == regex)
    }
}

/// Macros, so that patterns can be joined and put inside rules as constants.
macro_rules! quantity {
    () => {
        r"(?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)"
    };
}
macro_rules! object_name {
    () => {
        r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
    };
}
macro_rules! label {
    () => {
        r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
    };
}
macro_rules! duration {
    () => {
        r"^(0|([0-9]{1,5}(\.[0-9]+)?h)?([0-9]{1,7}(\.[0-9]+)?m)?([0-9]{1,9}(\.[0-9]+)?s)?([0-9]{1,9}ms)?)$"
    };
}

pub static QUANTITY: Pattern = Pattern::new(
    concat!("^", quantity!(), "$"),
    "must be a quantity such as 4, 500m or 16Gi, and not negative",
);
pub static SHARE: Pattern = Pattern::new(
    concat!("^(", quantity!(), r"|(?<percent_up_to_100>100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$"),
    "must be a quantity such as 4, 500m or 16Gi, or a percentage from 0% to 100%",
);
pub static OBJECT_NAME: Pattern = Pattern::new(
    concat!("^(?<lower_case_name>", object_name!(), ")$"),
    "must be lower-case letters, digits, '-' and '.', with a letter or digit at each end",
);
pub static LABEL_KEY: Pattern = Pattern::new(
    concat!("^(?<label_key>(", object_name!(), "/)?", label!(), ")$"),
    "must be a label key, such as team or example.com/team",
);
pub static LABEL_VALUE: Pattern = Pattern::new(
    concat!("^(?<label_value>", label!(), ")?$"),
    "must be a label value: at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
);
pub static REQUEST_NAME: Pattern =
    Pattern::new(concat!("^(?<label_value>", label!(), ")$"), LABEL_VALUE.message);
static DURATION_TEXT: Pattern = Pattern::new(duration!(), DURATION.message);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    rule: &'static str,
    pub message: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub field_path: &'static str,
    #[serde(skip)]
    pub holds: fn(&Value) -> bool,
}

impl Rule {
    pub fn find(cel: &str) -> Option<Self> {
        let all = [
            SHORT_NAME,
            ROOT_HAS_NO_PARENT,
            NOT_OWN_PARENT,
            DURATION,
            AT_MOST_AN_HOUR,
            LABEL_KEYS,
            VALUES_SUIT_OPERATOR,
            ONE_SIZE_PER_REQUEST,
        ];
        all.into_iter().find(|rule| rule.rule == cel)
    }
}

pub const SHORT_NAME: Rule = Rule {
    rule: "size(self.metadata.name) <= 63",
    message: "metadata.name must be at most 63 characters, because pods name their queue in a label",
    field_path: ".metadata",
    holds: |queue| {
        queue["metadata"]["name"].as_str().is_none_or(|name| name.len() <= MAX_QUEUE_NAME)
    },
};

pub const ROOT_HAS_NO_PARENT: Rule = Rule {
    rule: "self.metadata.name != 'root' || !has(self.spec) || !has(self.spec.parent)",
    message: "the queue root has no parent",
    field_path: ".spec.parent",
    holds: |queue| queue["metadata"]["name"] != ROOT_QUEUE || queue["spec"]["parent"].is_null(),
};

pub const NOT_OWN_PARENT: Rule = Rule {
    rule: "!has(self.spec) || !has(self.spec.parent) || self.spec.parent != self.metadata.name",
    message: "a queue cannot be its own parent",
    field_path: ".spec.parent",
    holds: |queue| queue["spec"]["parent"] != queue["metadata"]["name"],
};

pub const DURATION: Rule = Rule {
    rule: concat!(
        "type(self) == int ? self == 0 : self != '' && self.matches(r'",
        duration!(),
        "')"
    ),
    message: "must be a duration such as 30s, 5m or 1h30m",
    field_path: "",
    holds: is_duration,
};

fn is_duration(value: &Value) -> bool {
    value.as_str().map_or(value == 0, |text| !text.is_empty() && DURATION_TEXT.matches(text))
}

pub const AT_MOST_AN_HOUR: Rule = Rule {
    rule: concat!(
        "type(self) == int || self == '' || !self.matches(r'",
        duration!(),
        "') || duration(self) <= duration('1h')"
    ),
    message: "must be at most 1h",
    field_path: "",
    holds: |value| {
        let span = value.as_str().and_then(|text| duration::parse(text).ok());
        span.is_none_or(|span| span <= Duration::from_secs(3600))
    },
};

pub const LABEL_KEYS: Rule = Rule {
    rule: concat!("self.all(key, key.matches(r'^(", object_name!(), "/)?", label!(), "$'))"),
    message: "each key must be a label key, such as team or example.com/team",
    field_path: "",
    holds: |labels| {
        labels.as_object().is_none_or(|map| map.keys().all(|key| LABEL_KEY.matches(key)))
    },
};

pub const VALUES_SUIT_OPERATOR: Rule = Rule {
    rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    message: "In and NotIn need values; Exists and DoesNotExist take none",
    field_path: ".values",
    holds: |term| {
        matches!(term["operator"].as_str(), Some("In" | "NotIn")) == term["values"].get(0).is_some()
    },
};

pub const ONE_SIZE_PER_REQUEST: Rule = Rule {
    rule: "self.all(a, self.exists_one(b, b.name == a.name))",
    message: "InvalidRequest: two requests have the same name. A request has one size wherever it \
              runs, so give each size a name of its own",
    field_path: "",
    holds: |requests| {
        let mut names = HashSet::new();
        requests.as_array().into_iter().flatten().all(|request| names.insert(&request["name"]))
    },
};
