//! Attributes that a provider sets but that follow from a resource's or module's arguments.

use std::path::Path;

use tenure_hcl::syntax::Block;
use tenure_hcl::{Entries, Evaluator, Value};
use tenure_model::Location;
use tenure_model::terraform::ModuleSource;
use tenure_model::unknown::{is_blank, stand_in};

use super::module::Module;

/// A type, or with `*` a family of types, and its attributes as far as they can be told.
type Fact = (&'static str, fn(&Resource) -> Option<Vec<(&'static str, Value)>>);

/// The first entry that matches a type applies.
const FACTS: &[Fact] = &[
    ("aws_eks_cluster", |r| r.copy("name", "id")),
    ("data.aws_eks_cluster", |r| r.copy("name", "id")),
    ("aws_iam_role", iam_role),
    ("data.aws_iam_policy_document", policy_document),
    ("helm_release", helm_release),
    ("kubernetes_*", kubernetes_object),
    ("data.kubernetes_*", kubernetes_object),
    ("terraform_data", |r| r.copy("input", "output")),
    ("data.null_data_source", |r| r.copy("inputs", "outputs")),
    ("data.local_file", |r| Some(vec![("content", r.call("file", [r.get("filename")?]))])),
    ("data.template_file", |r| Some(vec![("rendered", r.render(r.get("template")?))])),
    ("data.kubectl_file_documents", |r| Some(documents(&[r.get("content")?]))),
    ("data.kubectl_filename_list", filename_list),
    ("data.kubectl_path_documents", path_documents),
];

/// A package, one of its outputs, and the input that it repeats under each major version's name.
const MODULE_OUTPUTS: &[(&str, &str, &[&str])] =
    &[("terraform-aws-modules/eks", "cluster_name", &["cluster_name", "name"])];

/// The `wanted` output of a module whose source is not at hand, if it is in the table.
pub(super) fn module_output(call: &Block, wanted: Option<&str>, evaluator: &Evaluator) -> Entries {
    let input = |name: &str| Some(evaluator.attribute(call.body.attribute(name)?));
    let value = |(package, output, inputs): &(&str, &str, &[&str])| {
        let source = ModuleSource::parse(&input("source")?.text().ok()?);
        let value = || inputs.iter().find_map(|name| input(name));
        let is_called = source.package == *package && source.submodule.is_empty();
        Some(((*output).to_owned(), is_called.then(value)??))
    };
    MODULE_OUTPUTS
        .iter()
        .filter(|(_, output, _)| wanted == Some(output))
        .filter_map(value)
        .collect()
}

struct Resource<'a> {
    arguments: Value,
    address: &'a str,
    location: Location,
    evaluator: Evaluator<'a>,
}

impl Resource<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.arguments.get(name).cloned()
    }

    fn copy(&self, from: &str, to: &'static str) -> Option<Vec<(&'static str, Value)>> {
        Some(vec![(to, self.get(from)?)])
    }

    fn call<const N: usize>(&self, function: &str, args: [Value; N]) -> Value {
        self.evaluator.call(function, &args, &self.location)
    }

    fn render(&self, template: Value) -> Value {
        let secret = self.get("sensitive_vars").map(|vars| self.call("sensitive", [vars]));
        let vars =
            self.call("merge", [self.get("vars").unwrap_or_default(), secret.unwrap_or_default()]);
        self.call("templatestring", [template, vars])
    }
}

/// `arguments`, and what follows from them.
pub(super) fn complete(
    block: &Block,
    mut arguments: Entries,
    address: &str,
    module: &Module,
) -> Entries {
    let type_name =
        format!("{}{}", if block.kind == "data" { "data." } else { "" }, block.label(0));
    let matches = |pattern: &str| {
        pattern
            .strip_suffix('*')
            .map_or(pattern == type_name, |family| type_name.starts_with(family))
    };
    if let Some((_, fact)) = FACTS.iter().find(|(pattern, _)| matches(pattern)) {
        let resource = Resource {
            arguments: arguments.clone().into(),
            address,
            location: block.location(),
            evaluator: module.evaluator(),
        };
        arguments.extend(
            fact(&resource).into_iter().flatten().map(|(name, value)| (name.to_owned(), value)),
        );
    }
    arguments
}

fn iam_role(role: &Resource) -> Option<Vec<(&'static str, Value)>> {
    let name = role.get("name")?;
    let (path, text) =
        (role.get("path").unwrap_or("/".into()).partial_text().ok()?, name.partial_text().ok()?);
    // With no name to go by, the unknown `ADDRESS.arn` says more.
    let arn = (!is_blank(&text))
        .then(|| format!("arn:aws:iam::{}:role{path}{text}", stand_in("account")))?;
    Some(vec![("id", name), ("arn", arn.into())])
}

fn helm_release(release: &Resource) -> Option<Vec<(&'static str, Value)>> {
    let (name, namespace) =
        (release.get("name")?, release.get("namespace").unwrap_or("default".into()));
    let reference = format!("{}.metadata", release.address);
    let mut metadata = Entries::from([
        ("name".to_owned(), name.clone()),
        ("namespace".to_owned(), namespace.clone()),
    ]);
    metadata.extend(release.get("version").map(|version| ("version".to_owned(), version)));
    // Version 2 of the provider has `metadata[0].name`, version 3 `metadata.name`.
    metadata.insert("0".to_owned(), Value::open(metadata.clone(), &reference));
    Some(vec![
        ("id", name),
        ("namespace", namespace),
        ("metadata", Value::open(metadata, &reference)),
    ])
}

fn kubernetes_object(object: &Resource) -> Option<Vec<(&'static str, Value)>> {
    if let Some(manifest) = object.get("manifest") {
        return Some(vec![(
            "object",
            server_filled(&manifest, &format!("{}.object", object.address), 2),
        )]);
    }
    let metadata = object.get("metadata")?.items().first()?.clone();
    let name = metadata.get("name").filter(|name| !name.is_null())?;
    let id = match metadata.get("namespace") {
        Some(namespace) => {
            format!("{}/{}", namespace.partial_text().ok()?, name.partial_text().ok()?).into()
        }
        None => object.address.contains("kubernetes_namespace").then(|| name.clone())?,
    };
    Some(vec![("id", id)])
}

/// The API server adds fields to a manifest's first `levels`.
fn server_filled(value: &Value, reference: &str, levels: usize) -> Value {
    let Some(entries) = value.map().ok().filter(|_| levels > 0) else { return value.clone() };
    let inner = entries.iter().map(|(name, inner)| {
        (name.clone(), server_filled(inner, &format!("{reference}.{name}"), levels - 1))
    });
    Value::open(inner.collect(), reference)
}

fn policy_document(policy: &Resource) -> Option<Vec<(&'static str, Value)>> {
    let inherited = |name| -> Option<Vec<Value>> {
        let Some(list) = policy.get(name) else { return Some(Vec::new()) };
        let parsed = list
            .list()
            .ok()?
            .iter()
            .map(|text| policy.call("jsondecode", [text.clone()]).get("Statement").cloned());
        Some(
            parsed
                .collect::<Option<Vec<_>>>()?
                .iter()
                .flat_map(|all| all.list().unwrap_or(std::slice::from_ref(all)))
                .cloned()
                .collect(),
        )
    };
    let mut statements = inherited("source_policy_documents")?;
    let own = policy.arguments.get("statement").map_or(&[][..], Value::items).iter().map(statement);
    for statement in own.chain(inherited("override_policy_documents")?) {
        let id = statement.get("Sid").filter(|id| **id != Value::from(""));
        statements.retain(|earlier| id.is_none() || earlier.get("Sid") != id);
        statements.push(statement);
    }
    let document = Value::object([
        ("Version", policy.get("version").unwrap_or("2012-10-17".into())),
        ("Statement", Value::from_iter(statements)),
    ]);
    let json = policy.call("jsonencode", [document]);
    Some(vec![("json", json.clone()), ("minified_json", json)])
}

fn statement(block: &Value) -> Value {
    if block.map().is_err() {
        return block.clone();
    }
    let get = |block: &Value, name: &str| block.get(name).filter(|value| !value.is_null()).cloned();
    let text = |block: &Value, name| {
        block.get(name).unwrap_or(block).partial_text().unwrap_or_default().to_string()
    };
    // IAM writes a list of one as that one.
    let bare = |list: Value| if let [only] = list.items() { only.clone() } else { list };
    let add = |into: &mut Entries, key: String, list: Option<Value>| {
        let all =
            into.remove(&key).into_iter().chain(list).flat_map(|list| {
                list.list().map_or_else(|_| vec![list.clone()], <[Value]>::to_vec)
            });
        into.insert(key, bare(all.collect()));
    };
    let mut entries =
        Entries::from([("Effect".to_owned(), get(block, "effect").unwrap_or("Allow".into()))]);
    for (from, to) in [
        ("sid", "Sid"),
        ("actions", "Action"),
        ("not_actions", "NotAction"),
        ("resources", "Resource"),
        ("not_resources", "NotResource"),
    ] {
        entries.extend(get(block, from).map(|list| (to.to_owned(), bare(list))));
    }
    for (from, to) in [("principals", "Principal"), ("not_principals", "NotPrincipal")] {
        let mut principals = Entries::new();
        for principal in get(block, from).unwrap_or_default().items() {
            add(&mut principals, text(principal, "type"), get(principal, "identifiers"));
        }
        entries.extend((!principals.is_empty()).then(|| (to.to_owned(), principals.into())));
    }
    let mut tests = std::collections::BTreeMap::<String, Entries>::new();
    for condition in get(block, "condition").unwrap_or_default().items() {
        add(
            tests.entry(text(condition, "test")).or_default(),
            text(condition, "variable"),
            get(condition, "values"),
        );
    }
    let tests: Entries =
        tests.into_iter().map(|(test, variables)| (test, variables.into())).collect();
    entries.extend((!tests.is_empty()).then(|| ("Condition".to_owned(), tests.into())));
    entries.into()
}

/// The files that `pattern` matches, or the unknown that stands for them.
fn matching_files(source: &Resource) -> Option<Value> {
    let pattern = source.get("pattern")?;
    let base = if pattern.text().is_ok_and(|pattern| pattern.starts_with('/')) { "" } else { "." };
    Some(source.call("tolist", [source.call("fileset", [base.into(), pattern])]))
}

fn filename_list(source: &Resource) -> Option<Vec<(&'static str, Value)>> {
    let files = matching_files(source)?;
    let name =
        |path: &Value| Some(Value::from(Path::new(&*path.text().ok()?).file_name()?.to_str()?));
    let names = files
        .list()
        .map_or_else(|_| files.clone(), |paths| paths.iter().filter_map(name).collect());
    Some(vec![("matches", files), ("basenames", names)])
}

fn path_documents(source: &Resource) -> Option<Vec<(&'static str, Value)>> {
    let files = matching_files(source)?;
    let is_template = source.get("disable_template") != Some(true.into());
    let read = |path: &Value| {
        let text = source.call("file", [path.clone()]);
        if is_template { source.render(text) } else { text }
    };
    Some(documents(
        &files
            .list()
            .map_or_else(|_| vec![files.clone()], |paths| paths.iter().map(read).collect()),
    ))
}

/// The kubectl provider's `documents` and `manifests`.
fn documents(texts: &[Value]) -> Vec<(&'static str, Value)> {
    let (mut documents, mut manifests) = (Vec::new(), Entries::new());
    for value in texts {
        let Some(text) = value.partial_text().ok().filter(|text| !is_blank(text)) else {
            return vec![("documents", value.clone()), ("manifests", value.clone())];
        };
        let lines: Vec<_> = text.lines().collect();
        for document in lines.split(|line| line.starts_with("---")).map(|lines| lines.join("\n")) {
            let link = match tenure_manifest::yaml::value(&document) {
                Ok(serde_json::Value::Null) => continue,
                Ok(manifest) => self_link(&manifest),
                Err(_) => stand_in(&format!("document({})", documents.len())),
            };
            documents.push(Value::from(document.trim()));
            manifests.insert(link, document.trim().into());
        }
    }
    vec![("documents", Value::from_iter(documents)), ("manifests", manifests.into())]
}

/// The provider's name for an object, with its naive plural.
fn self_link(manifest: &serde_json::Value) -> String {
    use tenure_model::Json;
    let (version, kind) = (manifest["apiVersion"].text(), manifest["kind"].text().to_lowercase());
    let api = if version == "v1" { "api" } else { "apis" };
    let namespace = manifest["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    let plural = if kind.ends_with('s') { "es" } else { "s" };
    format!("/{api}/{version}{namespace}/{kind}{plural}/{}", manifest["metadata"]["name"].text())
}
