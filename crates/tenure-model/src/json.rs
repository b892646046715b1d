use serde_json::Value;

/// Lenient reading of objects, where an absent field and an empty one mean the same.
pub trait Json {
    /// The string here, or `""`.
    fn text(&self) -> &str;
    /// The list here, or an empty one.
    fn items(&self) -> &[Value];
    /// The entries of the map here, if there is one.
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }
}
