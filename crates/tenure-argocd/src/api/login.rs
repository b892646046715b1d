//! Where Argo CD's API is and how to get in, found as the `argocd` program finds it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenure_files::{FileError, MAX_SOURCE_BYTES, read_text};
use tenure_manifest::yaml;
use tenure_model::Json;

use super::ApiError;

#[derive(Clone, Default)]
pub struct Login {
    /// A host, with a port if it needs one.
    pub server: String,
    /// Empty for none, as are the fields that follow.
    pub token: String,
    pub plaintext: bool,
    /// Whether the server's certificate goes unchecked.
    pub insecure: bool,
    pub root_path: String,
    pub headers: Vec<(String, String)>,
    /// PEM: the certificates to trust in place of the system's.
    pub authority: Vec<u8>,
    /// PEM: a client certificate and its key.
    pub identity: Vec<u8>,
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Login {
    /// From `ARGOCD_OPTS`, then `ARGOCD_SERVER` and `ARGOCD_AUTH_TOKEN`, then the file that
    /// `argocd login` writes. `None` when they name no server, or ask for `--core`.
    pub fn from_environment() -> Result<Option<Self>, ApiError> {
        Self::find(&|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn find(variable: Variables<'_>) -> Result<Option<Self>, ApiError> {
        let options = Options::parse(&variable("ARGOCD_OPTS").unwrap_or_default())?;
        if options.is_on("--core") || options.is_on("--port-forward") {
            return Ok(None);
        }
        let file = options.value("--config").map(PathBuf::from).or_else(|| config_file(variable));
        let config = file.map(|file| read_config(&file)).transpose()?.unwrap_or_default();
        let mut login = Self::from_config(&config, options.value("--argocd-context"))?;
        let chosen = |flag, name| options.value(flag).map(str::to_owned).or_else(|| variable(name));
        if let Some(server) = chosen("--server", "ARGOCD_SERVER")
            && server != login.server
        {
            // One server's token is never sent to another.
            let mut contexts = config["contexts"].items().iter();
            let context = contexts.find(|context| context["server"] == server);
            let known = context.map(|found| Self::from_config(&config, found["name"].as_str()));
            login = Self { server, ..known.transpose()?.unwrap_or_default() };
        }
        if let Some(token) = chosen("--auth-token", "ARGOCD_AUTH_TOKEN") {
            login.token = token.trim().to_owned();
        }
        login.apply(&options)?;
        Ok(Some(login).filter(|login| !login.server.is_empty()))
    }

    fn from_config(config: &Value, wanted: Option<&str>) -> Result<Self, ApiError> {
        let entry = |list: &str, key: &str, name: &str| {
            config[list].items().iter().find(|entry| entry[key] == name).unwrap_or(&Value::Null)
        };
        let context = entry("contexts", "name", wanted.unwrap_or(config["current-context"].text()));
        if let Some(name) = wanted.filter(|_| context.is_null()) {
            return Err(ApiError::login(format!("the argocd config has no context {name}")));
        }
        let server = entry("servers", "server", context["server"].text());
        if server["core"] == true {
            return Ok(Self::default());
        }
        let pem = |key: &str| BASE64_STANDARD.decode(server[key].text()).unwrap_or_default();
        Ok(Self {
            server: context["server"].text().to_owned(),
            token: entry("users", "name", context["user"].text())["auth-token"].text().to_owned(),
            plaintext: server["plain-text"] == true,
            insecure: server["insecure"] == true,
            root_path: server["grpc-web-root-path"].text().to_owned(),
            headers: Vec::new(),
            authority: pem("certificate-authority-data"),
            identity: ["client-certificate-data", "client-certificate-key-data"]
                .map(pem)
                .join(&b'\n'),
        })
    }

    fn apply(&mut self, options: &Options) -> Result<(), ApiError> {
        self.plaintext |= options.is_on("--plaintext");
        self.insecure |= options.is_on("--insecure");
        if let Some(path) = options.value("--grpc-web-root-path") {
            path.clone_into(&mut self.root_path);
        }
        let headers = options.values("--header").chain(options.values("-H"));
        let headers = headers.flat_map(|list| list.split(',')).filter_map(|h| h.split_once(':'));
        self.headers = headers.map(|(name, v)| (name.trim().into(), v.trim().into())).collect();
        let read = |file: &str| {
            let text = read_text(Path::new(file), MAX_SOURCE_BYTES);
            text.map_err(|error| ApiError::login(format!("cannot read {file}: {error}")))
        };
        if let Some(file) = options.value("--server-crt") {
            self.authority = read(file)?.into_bytes();
        }
        if let Some((certificate, key)) =
            options.value("--client-crt").zip(options.value("--client-crt-key"))
        {
            self.identity = format!("{}\n{}", read(certificate)?, read(key)?).into_bytes();
        }
        Ok(())
    }
}

fn config_file(variable: Variables<'_>) -> Option<PathBuf> {
    let path = |name| variable(name).map(PathBuf::from);
    let home = path("HOME").or_else(|| path("USERPROFILE"));
    let dir = path("ARGOCD_CONFIG_DIR")
        .or_else(|| Some(home.as_ref()?.join(".argocd")).filter(|legacy| legacy.exists()))
        .or_else(|| Some(path("XDG_CONFIG_HOME")?.join("argocd")))
        .or_else(|| Some(home.as_ref()?.join(".config/argocd")))?;
    Some(dir.join("config"))
}

fn read_config(file: &Path) -> Result<Value, ApiError> {
    let unreadable = |why| ApiError::login(format!("cannot read {}: {why}", file.display()));
    match read_text(file, MAX_SOURCE_BYTES) {
        Ok(text) => yaml::value(&text).map_err(|error| unreadable(error.to_string())),
        Err(FileError::Missing) => Ok(Value::Null),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

/// The flags in `ARGOCD_OPTS`. One without a value is `true`.
struct Options(Vec<(String, String)>);

impl Options {
    fn parse(text: &str) -> Result<Self, ApiError> {
        let words = shlex::split(text);
        let words = words.ok_or_else(|| ApiError::login("ARGOCD_OPTS has an unclosed quote"))?;
        let (mut words, mut flags) = (words.into_iter().peekable(), Vec::new());
        while let Some(word) = words.next() {
            flags.push(match word.split_once('=') {
                Some((name, value)) => (name.to_owned(), value.to_owned()),
                None => (word, words.next_if(|v| !v.starts_with('-')).unwrap_or("true".into())),
            });
        }
        Ok(Self(flags))
    }

    fn values(&self, flag: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| name == flag).map(|(_, value)| value.as_str())
    }

    fn value(&self, flag: &'static str) -> Option<&str> {
        self.values(flag).last()
    }

    fn is_on(&self, flag: &'static str) -> bool {
        self.value(flag) == Some("true")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "\
current-context: prod
contexts:
- {name: prod, server: prod.example.com, user: p}
- {name: dev, server: dev.example.com, user: d}
- {name: kubernetes, server: kubernetes, user: kubernetes}
servers:
- {server: prod.example.com, grpc-web-root-path: argo}
- {server: dev.example.com, plain-text: true}
- {server: kubernetes, core: true}
users: [{name: p, auth-token: for-prod}, {name: d, auth-token: for-dev}]
";

    fn found(variables: &[(&str, &str)]) -> Option<Login> {
        let home = tempfile::tempdir().unwrap();
        tenure_lab::write_file(home.path().join(".config/argocd/config"), CONFIG);
        let variable = |name: &str| match name {
            "HOME" => Some(home.path().display().to_string()),
            _ => variables.iter().find(|(key, _)| *key == name).map(|(_, v)| (*v).to_owned()),
        };
        Login::find(&variable).unwrap()
    }

    #[test]
    fn options_beat_variables_which_beat_the_file() {
        let login = found(&[]).unwrap();
        assert_eq!([login.server, login.token], ["prod.example.com", "for-prod"]);
        assert_eq!(login.root_path, "argo");
        assert!(found(&[("ARGOCD_OPTS", "--argocd-context dev")]).unwrap().plaintext);
        assert_eq!(found(&[("ARGOCD_AUTH_TOKEN", "given\n")]).unwrap().token, "given");

        let options = ("ARGOCD_OPTS", "--insecure --server=c --header 'A: b c'");
        let login = found(&[("ARGOCD_SERVER", "b"), options]).unwrap();
        assert!(login.server == "c" && login.insecure && !login.plaintext);
        assert_eq!(login.headers, [("A".into(), "b c".into())]);
    }

    #[test]
    fn a_token_goes_only_to_its_own_server() {
        assert_eq!(found(&[("ARGOCD_SERVER", "dev.example.com")]).unwrap().token, "for-dev");
        assert_eq!(found(&[("ARGOCD_SERVER", "other.example.com")]).unwrap().token, "");
    }

    #[test]
    fn core_mode_has_no_api() {
        assert!(found(&[("ARGOCD_OPTS", "--core")]).is_none());
        assert!(found(&[("ARGOCD_OPTS", "--argocd-context kubernetes")]).is_none());
    }
}
