use crate::repo_url;

/// Which published module a `source` names, whether by its registry address or its repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleSource {
    /// `namespace/name` in lower case, as in `terraform-aws-modules/eks`.
    pub package: String,
    /// The last directory after `//`; empty for the package's own module.
    pub submodule: String,
}

impl ModuleSource {
    pub fn parse(source: &str) -> Self {
        let source = source.split_once('?').map_or(source, |(place, _)| place);
        let source = source.strip_prefix("tfr://").map_or(source, |s| s.trim_start_matches('/'));
        let place = source.split_once("://").map_or(source, |(_, place)| place);
        let directory = place.split_once("//").map_or("", |(_, directory)| directory);
        let submodule = directory.split('/').rfind(|name| !["", "."].contains(name));
        let repository = repo_url::normalize(source);
        let segments: Vec<&str> = repository.split('/').collect();
        let package = match segments[..] {
            [namespace, name, _] if !namespace.contains('.') => format!("{namespace}/{name}"),
            [host, namespace, name, _]
                if host.starts_with("registry.") || host.ends_with("terraform.io") =>
            {
                format!("{namespace}/{name}")
            }
            // A published module's repository is called `terraform-PROVIDER-NAME`.
            [.., owner, name] => {
                let short = name.strip_prefix("terraform-").and_then(|rest| rest.split_once('-'));
                format!("{owner}/{}", short.map_or(name, |(_, short)| short))
            }
            _ => repository.clone(),
        };
        Self { package, submodule: submodule.unwrap_or_default().to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registry_and_repository_name_one_package() {
        for (source, submodule) in [
            ("terraform-aws-modules/eks/aws", ""),
            ("registry.opentofu.org/terraform-aws-modules/eks/aws//modules/aws-auth", "aws-auth"),
            ("tfr:///terraform-aws-modules/eks/aws//.?version=20.0.0", ""),
            ("git::https://github.com/terraform-aws-modules/terraform-aws-eks.git?ref=v20", ""),
            (
                "git@github.com:terraform-aws-modules/terraform-aws-eks//modules/karpenter",
                "karpenter",
            ),
        ] {
            let parsed = ModuleSource::parse(source);
            assert_eq!(
                (&*parsed.package, &*parsed.submodule),
                ("terraform-aws-modules/eks", submodule)
            );
        }
    }
}
