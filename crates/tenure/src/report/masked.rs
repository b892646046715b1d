//! Output without secrets. Nothing else can be printed.

use anyhow::Result;
use serde::Serialize;
use tenure_model::secret;

pub(crate) struct Masked(String);

impl Masked {
    /// Reference text, which holds nothing of the user's.
    pub(crate) fn fixed(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// A page whose texts were each masked before they were escaped.
    pub(super) fn page(html: String) -> Self {
        Self(html)
    }

    pub(crate) fn json(document: &impl Serialize) -> Result<Self> {
        Ok(Self(hide_strings(&serde_json::to_string_pretty(document)?)? + "\n"))
    }

    pub(crate) fn json_line(document: &impl Serialize) -> Result<Self> {
        Ok(Self(hide_strings(&serde_json::to_string(document)?)? + "\n"))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl<Text: AsRef<str>> From<Text> for Masked {
    fn from(text: Text) -> Self {
        Self(secret::hide(text.as_ref()))
    }
}

/// String by string, so that the JSON stays valid and its fields stay in order.
fn hide_strings(json: &str) -> Result<String> {
    let (mut shown, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let text = strings.next().transpose()?.unwrap_or_default();
        shown.extend([&rest[..start], &serde_json::to_string(&secret::hide(&text))?]);
        rest = &rest[start + strings.byte_offset()..];
    }
    Ok(shown + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masked_json_is_still_json() {
        let document = json!({"a": ["run \"--password=x\\y\"", 1, ""], "https://a:b@c": null});
        assert_eq!(
            Masked::json_line(&document).unwrap().as_str().trim_end(),
            r#"{"a":["run \"--password=(hidden)\"",1,""],"https://(hidden)@c":null}"#
        );
    }
}
