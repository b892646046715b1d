//! An ApplicationSet's templates, in both modes. Each string is a template of its own.

mod functions;
mod go;
mod instrument;
mod values;

use std::time::{Duration, Instant};

use serde_json::Value;
use tenure_model::{Json, unknown};

use crate::Gap;
pub(crate) use functions::normalize;
pub(crate) use values::printed;

/// The most that one template, or one value inside it, may hold.
const MAX_VALUE_BYTES: usize = 4 << 20;
/// The most that all of a set's templates and parameters may add up to.
const MAX_TOTAL_BYTES: usize = 256 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub(crate) type Params = serde_json::Map<String, Value>;

/// Fills in the templates of one set, within one budget.
pub(crate) struct Templater {
    /// Absent for the default mode, which only replaces `{{name}}`.
    go: Option<go::Engine>,
    deadline: Instant,
    bytes_left: usize,
}

/// A templater with the parameters of one Application.
pub(crate) struct Scope<'a> {
    templater: &'a mut Templater,
    params: &'a Params,
    /// The parameters as Go templates read them.
    data: gotmpl::Value,
    assumptions: &'a mut Vec<String>,
}

impl Templater {
    pub(crate) fn new(set_spec: &Value) -> Self {
        Self::until(Instant::now() + TIME_LIMIT, set_spec)
    }

    fn until(deadline: Instant, set_spec: &Value) -> Self {
        let options = set_spec["goTemplateOptions"].items().iter().map(Json::text);
        let go = (set_spec["goTemplate"] == true).then(|| go::Engine::new(options, deadline));
        Self { go, deadline, bytes_left: MAX_TOTAL_BYTES }
    }

    pub(crate) fn is_go(&self) -> bool {
        self.go.is_some()
    }

    /// What templates have to assume about unknown parameters is added to `assumptions`.
    pub(crate) fn scope<'a>(
        &'a mut self,
        params: &'a Params,
        assumptions: &'a mut Vec<String>,
    ) -> Scope<'a> {
        let data = self.go.as_ref().map_or(gotmpl::Value::Nil, |engine| engine.load(params));
        Scope { templater: self, params, data, assumptions }
    }

    /// Counts parameters that were copied against the budget.
    pub(crate) fn charge(&mut self, params: &Params) -> Result<(), Gap> {
        self.spend(params.iter().map(|(key, value)| key.len() + value.to_string().len()).sum())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Gap> {
        self.bytes_left = self.bytes_left.saturating_sub(bytes + size_of::<Value>());
        if self.bytes_left == 0 || Instant::now() > self.deadline {
            return Err(too_costly());
        }
        Ok(())
    }
}

impl Scope<'_> {
    /// Fills in every string and key.
    pub(crate) fn value(&mut self, template: &Value) -> Result<Value, Gap> {
        self.templater.spend(0)?;
        match template {
            Value::String(text) => self.text(text).map(Value::from),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => {
                map.iter().map(|(key, value)| Ok((self.text(key)?, self.value(value)?))).collect()
            }
            _ => Ok(template.clone()),
        }
    }

    pub(crate) fn text(&mut self, template: &str) -> Result<String, Gap> {
        self.fill(template, None)
    }

    /// Like [`Self::text`], but a Go template fails on a missing key whatever the set's options.
    pub(crate) fn strict_text(&mut self, template: &str) -> Result<String, Gap> {
        self.fill(template, Some(gotmpl::MissingKey::Error))
    }

    fn fill(&mut self, template: &str, missing: Option<gotmpl::MissingKey>) -> Result<String, Gap> {
        let text = match &mut self.templater.go {
            _ if !template.contains("{{") => template.to_owned(),
            Some(engine) => engine.run(template, &self.data, missing, self.assumptions)?,
            None => replace_tags(template, self.params)?,
        };
        self.templater.spend(text.len())?;
        Ok(text)
    }
}

/// The default mode, in which a tag that names no string stays as it is.
fn replace_tags(mut template: &str, params: &Params) -> Result<String, Gap> {
    let mut text = String::new();
    while let Some((before, rest)) = template.split_once("{{")
        && let Some((tag, after)) = rest.split_once("}}")
    {
        let name = tag.trim();
        text.push_str(before);
        match params.get(name) {
            Some(Value::String(value)) => text.push_str(value),
            None if params.iter().any(|(key, value)| may_hide(key, value, name)) => {
                text.push_str(&unknown::stand_in(name));
            }
            _ => text.extend(["{{", tag, "}}"]),
        }
        if text.len() > MAX_VALUE_BYTES {
            return Err(too_costly());
        }
        template = after;
    }
    Ok(text + template)
}

/// Whether an unknown key, or an unknown map, may hold the parameter `name`.
fn may_hide(key: &str, value: &Value, name: &str) -> bool {
    let is_below = name.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'));
    unknown::may_equal(key, name) || is_below && unknown::is_blank(value.text())
}

fn too_costly() -> Gap {
    Gap::needs_argo("its templates pass tenure's limits on time and size")
}

#[cfg(test)]
mod tests;
