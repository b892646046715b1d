use serde_json::{Value, json};
use tenure_model::argocd::glob::Glob;
use tenure_model::argocd::{
    Application, Destination, GROUP, IN_CLUSTER_NAME, IN_CLUSTER_SERVER, RegisteredCluster,
    Settings, Truth,
};
use tenure_model::{Json, Manifest, ObjectId, unknown};

/// A typed view of an AppProject.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub manifest: Manifest,
}

impl Project {
    pub fn from_manifest(manifest: Manifest) -> Option<Self> {
        manifest.id.is(GROUP, "AppProject").then_some(Self { manifest })
    }

    /// The project `default` as Argo CD creates it when nobody declares one.
    pub fn built_in(namespace: &str) -> Self {
        let body = json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "AppProject",
            "metadata": {"name": "default"},
            "spec": {
                "sourceRepos": ["*"],
                "destinations": [{"server": "*", "namespace": "*"}],
                "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
            },
        });
        Self { manifest: Manifest::new(body, namespace, None) }
    }

    pub fn name(&self) -> &str {
        &self.manifest.id.name
    }

    /// Some entry of `sourceRepos` must match and no `!` entry exclude; a lone `!x` admits the rest.
    pub fn permits_repository(&self, url: &str) -> Truth {
        let url = normalized(url);
        let test = |entry: &Value| negatable(&normalized(entry.text()), &url, Glob::url);
        let denies = |entry: &Value| is_negated(entry.text()).and(!test(entry));
        self.any("sourceRepos", test).and(!self.any("sourceRepos", denies))
    }

    /// `clusters` gives the name of a destination that has only a server, and the reverse.
    pub fn permits_destination(&self, to: &Destination, clusters: &[RegisteredCluster]) -> Truth {
        let registered = clusters.iter().find(|cluster| match to.server.as_str() {
            "" => cluster.name == to.name,
            server => cluster.server == server.trim_end_matches('/'),
        });
        let not_given = unknown::stand_in("cluster");
        let (name, server) = match (registered, to.name.as_str(), to.server.as_str()) {
            (Some(cluster), ..) => (cluster.name.as_str(), cluster.server.as_str()),
            (_, IN_CLUSTER_NAME, "") | (_, "", IN_CLUSTER_SERVER) => {
                (IN_CLUSTER_NAME, IN_CLUSTER_SERVER)
            }
            (_, name, "") => (name, not_given.as_str()),
            (_, _, server) => (not_given.as_str(), server),
        };
        let judge = |entry: &Value| {
            let parts = [("name", name), ("server", server), ("namespace", &to.namespace)];
            let [(name, bars_name), (server, bars_server), (namespace, bars_namespace)] = parts
                .map(|(key, text)| {
                    let matched = negatable(entry[key].text(), text, Glob::text);
                    (matched, is_negated(entry[key].text()).and(!matched))
                });
            let admits = name.or(server).and(namespace);
            let bars = bars_name.or(bars_server.and(namespace)).or(bars_namespace.and(server));
            (admits, bars.and(!admits))
        };
        let in_scope = match registered {
            _ if self.spec()["permitOnlyProjectScopedClusters"] != true => Truth::Yes,
            Some(cluster) => Truth::equal(&cluster.project, self.name()),
            None => Truth::Maybe,
        };
        let admitted = self.any("destinations", |entry| judge(entry).0);
        admitted.and(!self.any("destinations", |entry| judge(entry).1)).and(in_scope)
    }

    /// Whether the object's kind is allowed. One with no namespace must be on the whitelist.
    pub fn permits_object(&self, id: &ObjectId) -> Truth {
        let covers = |entry: &Value| {
            let name = Some(entry["name"].text()).filter(|name| !name.is_empty()).unwrap_or("*");
            wildcard(entry["group"].text(), &id.group, Glob::path)
                .and(wildcard(entry["kind"].text(), &id.kind, Glob::path))
                .and(wildcard(name, &id.name, Glob::path))
        };
        let scope = if id.namespace.is_empty() { "cluster" } else { "namespace" };
        let whitelist = format!("{scope}ResourceWhitelist");
        let is_open = !id.namespace.is_empty() && self.spec()[&whitelist].is_null();
        let listed = Truth::from(is_open).or(self.any(&whitelist, covers));
        listed.and(!self.any(&format!("{scope}ResourceBlacklist"), covers))
    }

    /// Whether an Application may use the project from the namespace that it lives in.
    pub fn permits_source_namespace(&self, app: &Application, settings: &Settings) -> Truth {
        let namespace = app.namespace();
        let listed = self.any("sourceNamespaces", |entry| {
            match entry.text().strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(expression) => match regex::Regex::new(expression) {
                    Ok(regex) if unknown::is_known(namespace) => regex.is_match(namespace).into(),
                    _ => Truth::Maybe,
                },
                None => wildcard(entry.text(), namespace, Glob::text),
            }
        });
        listed.or(namespace.is_empty().into()).or(Truth::equal(namespace, &settings.namespace))
    }

    /// Whether it lets any repository deploy any kind to any namespace of any cluster.
    pub fn is_unrestricted(&self) -> bool {
        let anything = unknown::stand_in("anything");
        let [server, name, namespace] = [&anything; 3].map(String::clone);
        let objects = ["", &anything].map(|ns| ObjectId::new(&anything, &anything, ns, &anything));
        self.permits_repository(&anything) == Truth::Yes
            && self.permits_destination(&Destination { server, name, namespace }, &[]) == Truth::Yes
            && objects.iter().all(|id| self.permits_object(id) == Truth::Yes)
    }

    fn spec(&self) -> &Value {
        &self.manifest.body["spec"]
    }

    /// Whether some entry of a list passes. A string in place of the spec or list is a stand-in.
    fn any(&self, list: &str, test: impl Fn(&Value) -> Truth) -> Truth {
        let entries = &self.spec()[list];
        if self.spec().is_string() || entries.is_string() {
            return Truth::Maybe;
        }
        let test = |entry: &Value| match unknown::is_blank(entry.text()) {
            true => Truth::Maybe,
            false => test(entry),
        };
        Truth::any(entries.items().iter().map(test))
    }
}

fn wildcard(pattern: &str, text: &str, dialect: fn(&str) -> Glob) -> Truth {
    match pattern {
        "*" | "**" => Truth::Yes,
        _ if unknown::is_known(pattern) && unknown::is_known(text) => {
            dialect(pattern).matches(text).into()
        }
        "" => Truth::No,
        _ if pattern.contains(['*', '?', '[', '{']) => Truth::Maybe,
        _ => Truth::equal(pattern, text),
    }
}

fn negatable(pattern: &str, text: &str, dialect: fn(&str) -> Glob) -> Truth {
    match pattern.strip_prefix('!') {
        Some(pattern) => !wildcard(pattern, text, dialect),
        None => wildcard(pattern, text, dialect),
    }
}

fn is_negated(pattern: &str) -> Truth {
    pattern.starts_with('!').into()
}

/// Argo CD's own spelling of a URL, under which SSH and HTTPS stay two repositories.
fn normalized(url: &str) -> String {
    if let Some(url) = url.strip_prefix('!') {
        return format!("!{}", normalized(url.trim_start_matches('!')));
    }
    let url = url.trim().to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    match url.strip_prefix("ssh://") {
        Some(rest) => rest.to_owned(),
        None if url.contains('@') && !url.contains("://") => url.replacen(':', "/", 1),
        None => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tenure_model::argocd::Truth::{Maybe, No, Yes};
    use tenure_model::unknown::marked;

    fn project(spec: Value) -> Project {
        Project { manifest: Manifest::new(json!({"spec": spec}), "argocd", None) }
    }

    #[test]
    fn repositories_follow_slashes_and_negation() {
        let team =
            project(json!({"sourceRepos": ["https://git.example/team/*", "git@git.example:a/b"]}));
        assert_eq!(team.permits_repository("https://Git.Example/team/web.git"), Yes);
        assert_eq!(team.permits_repository("https://git.example/team/group/web"), No);
        assert_eq!(team.permits_repository("ssh://git@git.example/a/b.git"), Yes);
        assert_eq!(team.permits_repository("https://git.example/a/b"), No);
        assert_eq!(team.permits_repository(&marked("‹var.url›")), Maybe);

        let all_but = project(json!({"sourceRepos": ["!https://git.example/bad"]}));
        assert_eq!(all_but.permits_repository("https://elsewhere.example/x"), Yes);
        assert_eq!(all_but.permits_repository("https://git.example/bad.git"), No);
    }

    #[test]
    fn destinations_match_by_name_or_server() {
        let project = project(json!({"destinations": [
            {"name": "prod", "namespace": "team-*"},
            {"server": IN_CLUSTER_SERVER, "namespace": "!kube-system"},
        ]}));
        let prod = [RegisteredCluster {
            name: "prod".into(),
            server: "https://p".into(),
            ..<_>::default()
        }];
        let permits = |server: &str, name: &str, namespace: &str, clusters| {
            let [server, name, namespace] = [server, name, namespace].map(str::to_owned);
            project.permits_destination(&Destination { server, name, namespace }, clusters)
        };
        assert_eq!(permits("https://p", "", "team-a", &prod), Yes);
        assert_eq!(permits("https://p", "", "team-a", &[]), Maybe);
        assert_eq!(permits("https://p", "", "other", &[]), No);
        assert_eq!(permits("", "in-cluster", "web", &[]), Yes);
        assert_eq!(permits("", "in-cluster", "kube-system", &[]), No);
    }

    #[test]
    fn only_namespaced_kinds_are_open_by_default() {
        let project = project(json!({
            "namespaceResourceBlacklist": [{"group": "", "kind": "Resource*"}],
            "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "team-*"}],
        }));
        let permits = |kind, ns, name| project.permits_object(&ObjectId::new("", kind, ns, name));
        assert_eq!([permits("Service", "a", "x"), permits("Namespace", "", "team-a")], [Yes; 2]);
        assert_eq!([permits("ResourceQuota", "a", "x"), permits("Namespace", "", "x")], [No; 2]);
    }

    #[test]
    fn foreign_namespaces_must_be_listed() {
        let project = project(json!({"sourceNamespaces": ["team-*", "/^ops-[0-9]$/"]}));
        let mut app = crate::application("web", json!({}));
        for (namespace, verdict) in [("argocd", Yes), ("team-a", Yes), ("ops-1", Yes), ("x", No)] {
            app.manifest.id.namespace = namespace.into();
            assert_eq!(project.permits_source_namespace(&app, &Settings::default()), verdict);
        }
    }

    #[test]
    fn any_limit_makes_a_project_restricted() {
        let open = Project::built_in("argocd");
        assert!(open.is_unrestricted());
        for (key, limit) in [
            ("sourceRepos", json!(["*", "!https://x"])),
            ("destinations", json!([{"server": "*", "namespace": "a"}])),
            ("clusterResourceWhitelist", json!([])),
        ] {
            let mut spec = open.spec().clone();
            spec[key] = limit;
            assert!(!project(spec).is_unrestricted(), "{key}");
        }
    }
}
