//! A part of a policy together with its path, so that whatever is refused is named.

use std::fmt::Display;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value as Json;
use tidegate_api::{Invalid, selector};

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub value: &'a Json,
    pub path: String,
}

impl<'a> Field<'a> {
    pub(super) fn root(value: &'a Json) -> Self {
        Self {
            value,
            path: String::new(),
        }
    }

    pub(super) fn get(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self {
            value: &self.value[name],
            path: format!("{}{dot}{name}", self.path),
        }
    }

    pub(super) fn invalid(&self, reason: impl Display) -> Invalid {
        Invalid::new(&self.path, reason)
    }

    /// Whether it says anything. Kubernetes stores an empty value for many fields that were left out.
    pub(super) fn is_set(&self) -> bool {
        match self.value {
            Json::Null => false,
            Json::String(text) => !text.is_empty(),
            Json::Array(items) => !items.is_empty(),
            Json::Object(fields) => fields.values().any(|value| Field::root(value).is_set()),
            _ => true,
        }
    }

    /// Requires a map, if anything, whose fields are among the words of `known`.
    pub(super) fn only(self, known: &str) -> Result<Self, Invalid> {
        match self
            .entries()?
            .into_iter()
            .find(|(name, _)| !known.split(' ').any(|word| word == *name))
        {
            Some((_, unknown)) => Err(unknown.invalid("unknown field")),
            None => Ok(self),
        }
    }

    /// Fails if the field `name` is set.
    pub(super) fn refuse(&self, name: &str, reason: &str) -> Result<(), Invalid> {
        let field = self.get(name);
        tidegate_api::require(!field.is_set(), &field.path, reason)
    }

    pub(super) fn entries(&self) -> Result<Vec<(&'a str, Self)>, Invalid> {
        match self.value {
            Json::Null => Ok(Vec::new()),
            Json::Object(fields) => Ok(fields
                .keys()
                .map(|name| (name.as_str(), self.get(name)))
                .collect()),
            _ => Err(self.invalid("must be a map")),
        }
    }

    pub(super) fn items(&self) -> Result<Vec<Self>, Invalid> {
        let item = |(index, value)| Self {
            value,
            path: format!("{}[{index}]", self.path),
        };
        match self.value {
            Json::Null => Ok(Vec::new()),
            Json::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.invalid("must be a list")),
        }
    }

    /// Empty if it is absent.
    pub(super) fn text(&self) -> Result<&'a str, Invalid> {
        match self.value {
            Json::Null => Ok(""),
            Json::String(text) => Ok(text),
            _ => Err(self.invalid("must be text")),
        }
    }

    pub(super) fn required(&self) -> Result<&'a str, Invalid> {
        Some(self.text()?)
            .filter(|text| !text.trim().is_empty())
            .ok_or_else(|| self.invalid("is required"))
    }

    pub(super) fn texts(&self) -> Result<Vec<&'a str>, Invalid> {
        self.items()?.iter().map(Self::text).collect()
    }

    /// One of the words of `choices`, in any case. The first if it is absent.
    pub(super) fn choice(&self, choices: &'static str) -> Result<&'static str, Invalid> {
        let text = self.text()?;
        (choices
            .split(' ')
            .find(|choice| text.is_empty() || choice.eq_ignore_ascii_case(text)))
        .ok_or_else(|| {
            self.invalid(format_args!(
                "{text:?} is none of {}",
                choices.replace(' ', ", ")
            ))
        })
    }

    pub(super) fn flag(&self, default: bool) -> Result<bool, Invalid> {
        match self.value {
            Json::Null => Ok(default),
            Json::Bool(flag) => Ok(*flag),
            _ => Err(self.invalid("must be true or false")),
        }
    }

    /// Empty if it is absent.
    pub(super) fn selector(&self) -> Result<LabelSelector, Invalid> {
        if self.value.is_null() {
            return Ok(LabelSelector::default());
        }
        let read = tidegate_api::parse(self.value).map_err(|invalid| invalid.under(&self.path))?;
        selector::check(Some(&read), &self.path).map(|()| read)
    }
}
