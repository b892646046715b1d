//! `ignoreDifferences`, from an Application or from `argocd-cm`.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tenure_model::argocd::{Application, Settings, embedded_yaml, glob};
use tenure_model::{FieldPath, Json, ObjectId};

use crate::jq::{JqError, Query};

const CUSTOMIZATIONS: &str = "resource.customizations";

/// Fields that Argo CD leaves out of its comparison, for some objects.
#[derive(Clone, Debug)]
pub struct IgnoreRule {
    pub source: IgnoreSource,
    /// Where it is written in the Application, its set, or the ConfigMap.
    pub field: FieldPath,
    /// A pattern; empty is the core group.
    pub group: String,
    /// A pattern.
    pub kind: String,
    /// Empty for any, as is `namespace`.
    pub name: String,
    pub namespace: String,
    /// Each with where it is written: in `argocd-cm`, the entry that holds it.
    pub selectors: Vec<(Selector, FieldPath)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoreSource {
    Application,
    ConfigMap,
}

/// One entry of `jsonPointers`, `jqPathExpressions` or `managedFieldsManagers`.
#[derive(Clone, Debug)]
pub enum Selector {
    Pointer(String),
    Jq(JqExpression),
    /// The fields that this manager owns on the live object.
    Manager(String),
}

/// A jq path expression, compiled when it is first used.
#[derive(Clone)]
pub struct JqExpression {
    pub text: String,
    query: Arc<OnceLock<Result<Query, JqError>>>,
}

impl std::fmt::Debug for JqExpression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.text.fmt(f)
    }
}

impl IgnoreRule {
    pub fn of_application(app: &Application) -> Vec<Self> {
        let entries = app.spec()["ignoreDifferences"].items().iter().enumerate();
        let rules = entries.map(|(index, entry)| {
            let field = app.field("/spec/ignoreDifferences").index(index);
            let [group, kind, name, namespace] =
                ["group", "kind", "name", "namespace"].map(|key| entry[key].text().to_owned());
            let selectors = selectors(entry).map(|(one, at)| (one, field.join(&at))).collect();
            let source = IgnoreSource::Application;
            IgnoreRule { source, field, group, kind, name, namespace, selectors }
        });
        rules.collect()
    }

    /// An Application's own rules, then those that `argocd-cm` has for all.
    pub fn all(app: &Application, settings: &Settings) -> Vec<Self> {
        [Self::of_application(app), Self::of_settings(settings)].concat()
    }

    /// The rules for every Application. Argo CD's own rule for `status` is not among them.
    pub fn of_settings(settings: &Settings) -> Vec<Self> {
        let rule = |key: &str, (group, kind): (&str, &str), entry: &Value| {
            let field = FieldPath::default().key("data").key(key);
            IgnoreRule {
                source: IgnoreSource::ConfigMap,
                group: group.to_owned(),
                kind: kind.to_owned(),
                name: String::new(),
                namespace: String::new(),
                selectors: selectors(entry).map(|(one, _)| (one, field.clone())).collect(),
                field,
            }
        };
        let split = settings.data.entries().filter_map(|(key, entry)| {
            let target = key.strip_prefix(CUSTOMIZATIONS)?.strip_prefix(".ignoreDifferences.")?;
            let target = if target == "all" { "*_*" } else { target };
            Some(rule(key, target.split_once('_').unwrap_or(("", target)), entry))
        });
        let mut rules: Vec<_> = split.collect();
        // The older spelling, one map of all kinds, yields to a key for the same kind.
        for (target, entry) in settings.data[CUSTOMIZATIONS].entries() {
            let (group, kind) = target.split_once('/').unwrap_or(("", target));
            if !rules.iter().any(|rule| rule.group == group && rule.kind == kind)
                && let Some(entry) = entry["ignoreDifferences"].as_str().and_then(embedded_yaml)
            {
                rules.push(rule(CUSTOMIZATIONS, (group, kind), &entry));
            }
        }
        rules
    }

    pub fn matches(&self, id: &ObjectId) -> bool {
        glob::matches(&self.group, &id.group)
            && glob::matches(&self.kind, &id.kind)
            && (self.name.is_empty() || self.name == id.name)
            && (self.namespace.is_empty() || self.namespace == id.namespace)
    }

    /// The entries of `managedFieldsManagers`.
    pub fn managers(&self) -> impl Iterator<Item = &str> {
        self.selectors.iter().filter_map(|(selector, _)| match selector {
            Selector::Manager(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// What all its pointers and expressions select in a body.
    pub fn select(&self, body: &Value) -> Result<Vec<FieldPath>, JqError> {
        let selected = self.selectors.iter().map(|(selector, _)| selector.select(body));
        Ok(selected.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl Selector {
    /// As it is written.
    pub fn text(&self) -> &str {
        match self {
            Self::Pointer(text) | Self::Manager(text) | Self::Jq(JqExpression { text, .. }) => text,
        }
    }

    /// The fields of a body that it selects. A manager selects none: only `managedFields` can say.
    /// Nor does an expression that fails on this body, as in Argo CD.
    pub fn select(&self, body: &Value) -> Result<Vec<FieldPath>, JqError> {
        match self {
            Self::Pointer(pointer) if pointer.starts_with('/') => {
                let tokens = pointer.split('/').skip(1);
                let steps = tokens.map(|token| token.replace("~1", "/").replace("~0", "~"));
                Ok(Vec::from_iter(existing_path(body, steps)))
            }
            Self::Jq(JqExpression { text, query }) => {
                let query = query.get_or_init(|| Query::compile(text)).as_ref();
                let paths = query.map_err(Clone::clone)?.paths(body)?.into_iter();
                Ok(paths.filter_map(|steps| existing_path(body, steps)).collect())
            }
            Self::Pointer(_) | Self::Manager(_) => Ok(Vec::new()),
        }
    }
}

/// The path that `steps` take through `body`, where a negative index counts from the end.
fn existing_path(mut body: &Value, steps: impl IntoIterator<Item = String>) -> Option<FieldPath> {
    let mut path = FieldPath::default();
    for step in steps {
        (body, path) = match body {
            Value::Array(items) => {
                let index: isize = step.parse().ok()?;
                let index =
                    usize::try_from(index).ok().or(items.len().checked_add_signed(index))?;
                (items.get(index)?, path.index(index))
            }
            _ => (body.get(&step)?, path.key(step)),
        };
    }
    Some(path)
}

fn selectors(entry: &Value) -> impl Iterator<Item = (Selector, FieldPath)> {
    type Constructor = fn(String) -> Selector;
    let lists: [(&str, Constructor); 3] = [
        ("jsonPointers", Selector::Pointer),
        ("jqPathExpressions", |text| Selector::Jq(JqExpression { text, query: Arc::default() })),
        ("managedFieldsManagers", Selector::Manager),
    ];
    lists.into_iter().flat_map(move |(key, new)| {
        let items = entry[key].items().iter().enumerate();
        items
            .map(move |(i, item)| (new(item.text().into()), FieldPath::default().key(key).index(i)))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selected(list: &str, text: &str) -> Result<Vec<String>, JqError> {
        let body = json!({
            "metadata": {"annotations": {"a.io/b": "1", "c": "2"}},
            "spec": {"items": [{"name": "x", "n": 1}, {"name": "y", "n": 2}, {"name": "z"}]},
        });
        let rules = IgnoreRule::of_application(&crate::application(
            "web",
            json!({"ignoreDifferences": [{list: [text]}]}),
        ));
        Ok(rules[0].select(&body)?.iter().map(FieldPath::to_string).collect())
    }

    #[test]
    fn a_rule_knows_its_objects_and_its_place() {
        let entry = json!({"kind": "Service*", "name": "web", "managedFieldsManagers": ["m"]});
        let rule = &IgnoreRule::of_application(&crate::application(
            "web",
            json!({"ignoreDifferences": [entry]}),
        ))[0];
        assert!(rule.matches(&ObjectId::new("", "ServiceAccount", "a", "web")));
        assert!(!rule.matches(&ObjectId::new("serving.knative.dev", "Service", "a", "web")));
        assert_eq!(rule.managers().collect::<Vec<_>>(), ["m"]);
        let place = rule.selectors[0].1.to_string();
        assert_eq!(place, "/spec/ignoreDifferences/0/managedFieldsManagers/0");
    }

    #[test]
    fn the_config_map_has_two_spellings() {
        let data = json!({
            "resource.customizations.ignoreDifferences.all": "jsonPointers: [/a]",
            "resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/b]",
            "resource.customizations": "apps/Deployment: {ignoreDifferences: 'jsonPointers: [/c]'}\n\
                                        Service: {ignoreDifferences: 'jsonPointers: [/d]'}",
        });
        let rules = IgnoreRule::of_settings(&Settings::from_data("argocd", &data));
        let found = rules.iter().map(|r| (&*r.group, &*r.kind, r.selectors[0].0.text()));
        let expected = [("*", "*", "/a"), ("apps", "Deployment", "/b"), ("", "Service", "/d")];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn pointers_select_only_what_exists() {
        let annotation = "/metadata/annotations/a.io~1b";
        assert_eq!(selected("jsonPointers", annotation).unwrap(), [annotation]);
        for nothing in ["/spec/items/*/n", "/spec/items/2/n", "spec/items", ""] {
            assert_eq!(selected("jsonPointers", nothing).unwrap(), [""; 0], "{nothing}");
        }
    }

    #[test]
    fn expressions_select_what_jq_would_delete() {
        for (expression, expected) in [
            (".spec.items[].n", &["/spec/items/0/n", "/spec/items/1/n"][..]),
            (r#".spec.items[] | select(.name == "y") | .n"#, &["/spec/items/1/n"]),
            (r#".spec.items[]? | select(.name | IN("z", "q"))"#, &["/spec/items/2"]),
            (
                r#".spec.items[] | select(.name | test("^x") and startswith("x"))"#,
                &["/spec/items/0"],
            ),
            (r#".metadata.annotations."a.io/b""#, &["/metadata/annotations/a.io~1b"]),
            (".spec.items[-1], .spec.absent.deeper", &["/spec/items/2"]),
            (".. | objects | select(.n == 2) | .name", &["/spec/items/1/name"]),
            (".spec.items[0], .spec.absent[]", &[]),
        ] {
            assert_eq!(
                selected("jqPathExpressions", expression).unwrap(),
                expected,
                "{expression}"
            );
        }
    }

    #[test]
    fn expressions_reach_neither_the_environment_nor_infinity() {
        let refusal = |text: &str| selected("jqPathExpressions", text).unwrap_err();
        for text in [".[env.HOME]", ".[$ENV.HOME]", "def f: f; f", "repeat(.)", r#".["a" * 9e9]"#] {
            assert_eq!(refusal(text), JqError::Unsupported, "{text}");
        }
        assert_eq!(refusal(".spec["), JqError::Syntax);
        assert_eq!(refusal(&format!("{}empty", "(.,.,.,.)|".repeat(30))), JqError::TooCostly);
        assert_eq!(refusal(&format!(r#".["ab"{}]"#, "|.+.".repeat(40))), JqError::TooCostly);
        assert_eq!(
            refusal(&format!("{}.{}", "[".repeat(2000), "]".repeat(2000))),
            JqError::TooCostly
        );
    }
}
