//! Provisioners that write to a cluster. What they write is in no state or plan.

use tenure_hcl::syntax::Block;
use tenure_model::BlindSpot;

use super::config;
use super::module::Module;
use super::repetition::Instance;

/// A program, its subcommands that write objects, and those that do not.
type Program = (&'static str, &'static [&'static str], &'static [&'static str]);

#[rustfmt::skip]
const PROGRAMS: &[Program] = &[
    ("kubectl", &[
        "annotate", "apply", "autoscale", "create", "expose", "label", "patch", "replace", "scale",
        "set", "taint",
    ], &[
        "auth", "cluster-info", "config", "delete", "describe", "diff", "drain", "exec", "get",
        "kustomize", "logs", "rollout", "run", "version", "wait",
    ]),
    ("helm", &["install", "rollback", "upgrade"], &[
        "dependency", "diff", "get", "lint", "list", "package", "plugin", "pull", "push",
        "registry", "repo", "show", "status", "template", "test", "uninstall", "version",
    ]),
    ("helmfile", &["apply", "sync"], &["destroy", "diff", "template"]),
];

/// The arguments of `local-exec` and `remote-exec` that hold commands.
const COMMANDS: [&str; 2] = ["command", "inline"];

/// Reports each provisioner of a resource that writes. A command can hold secrets, so it is not quoted.
pub(super) fn report(reference: &str, resource: &Block, instances: &[Instance], module: &Module) {
    for provisioner in resource.body.blocks("provisioner") {
        let Some(written) = COMMANDS.iter().find_map(|name| provisioner.body.attribute(name))
        else {
            continue;
        };
        let writes = |instance: &Instance| {
            let value = instance.bind(module.evaluator()).attribute(written);
            let mut texts = value.items().iter().chain([&value]);
            let evaluated = texts.find_map(|it| writing_command(&it.partial_text().ok()?));
            // What cannot be evaluated may still name the program.
            let as_written = || writing_command(written.source.slice(&written.expr.span));
            if value.is_known() { evaluated } else { evaluated.or_else(as_written) }
        };
        let Some(command) = instances.iter().find_map(writes) else { continue };
        let location = provisioner.location();
        let place = format!("{}:{}", config::shown(&location.file), location.line);
        module.run.report(BlindSpot::new(
            format!("{}{reference} at {place}", module.prefix),
            format!(
                "its provisioner runs `{command}`, and Terraform does not record what that writes"
            ),
            "declare those objects as resources, or give them to an Application",
        ));
    }
}

/// The first program and subcommand in a script that write to a cluster.
fn writing_command(script: &str) -> Option<String> {
    let joined = script.replace("\\\r\n", " ").replace("\\\n", " ");
    joined.lines().filter(|line| !line.trim_start().starts_with('#')).find_map(|line| {
        let mut program: Option<&Program> = None;
        for word in line.split(|c: char| c.is_whitespace() || "\"'`;|&()".contains(c)) {
            let file = word.rsplit(['/', '\\']).next().unwrap_or(word).trim_end_matches(".exe");
            match program {
                Some((name, writing, _)) if writing.contains(&word) => {
                    return Some(format!("{name} {word}"));
                }
                Some((_, _, others)) if others.contains(&word) => program = None,
                _ => program = PROGRAMS.iter().find(|(name, ..)| *name == file).or(program),
            }
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subcommand_decides() {
        for (script, found) in [
            ("kustomize build . | /usr/bin/kubectl -n a apply -f -", Some("kubectl apply")),
            ("kubectl --kubeconfig <(echo $K | base64 -d) \\\n  patch ds a", Some("kubectl patch")),
            ("helm repo add a b && helm.exe upgrade --install a b", Some("helm upgrade")),
            ("kubectl auth can-i create pods; kubectl wait --for=create sa/a", None),
            ("helm plugin install diff\n# kubectl apply -f old.yaml", None),
            ("which kubectl\napt-get install jq", None),
        ] {
            assert_eq!(writing_command(script).as_deref(), found, "{script}");
        }
    }
}
