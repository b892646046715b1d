use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

/// Whether a label selector matches these labels. An absent or invalid one matches nothing.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let selector =
        LabelSelector::deserialize(selector).ok().and_then(|it| Selector::try_from(it).ok());
    selector.is_some_and(|it| it.matches(&Deserialize::deserialize(labels).unwrap_or_default()))
}
