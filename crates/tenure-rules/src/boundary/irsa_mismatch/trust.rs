//! IAM roles that Terraform defines, and whom their trust policies let in.

use serde_json::Value;
use tenure_model::argocd::glob;
use tenure_model::estate::Estate;
use tenure_model::terraform::Resource;
use tenure_model::{Json, unknown};

use crate::boundary::causes::named;
use crate::boundary::fields::declared::is_going;

pub(super) const SUBJECT_PREFIX: &str = "system:serviceaccount:";
const ACTION: &str = "sts:assumerolewithwebidentity";

/// The parts of a role's ARN. Any may be partly unknown.
pub(super) struct Arn<'a> {
    pub(super) account: &'a str,
    pub(super) name: &'a str,
}

impl<'a> Arn<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let ["arn", _, "iam", "", account, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
        let name = resource.strip_prefix("role")?.rsplit_once('/')?.1;
        (is_account || !unknown::is_known(account)).then_some(Self { account, name })
    }
}

pub(super) struct Role<'e> {
    pub(super) resource: &'e Resource,
    /// In lower case, as IAM does not tell names apart by case.
    pub(super) name: String,
    pub(super) account: Option<String>,
    /// `None` when the policy is not known.
    statements: Option<Vec<Value>>,
}

pub(super) fn roles(estate: &Estate) -> Vec<Role<'_>> {
    let resources = estate.roots.iter().flat_map(|root| &root.resources);
    let roles =
        resources.filter(|it| it.type_name == "aws_iam_role" && !it.is_data && !is_going(it));
    roles.map(Role::new).collect()
}

/// An argument as it will be once applied: from the first source that knows it, else the first.
pub(super) fn attribute<'e>(resource: &'e Resource, name: &str) -> &'e str {
    let sources = [
        resource.change.as_ref().map(|change| &change.after),
        resource.code.as_ref().map(|code| &code.attributes),
        resource.state.as_ref(),
    ];
    let given = sources.into_iter().flatten().map(|it| it[name].text()).filter(|it| !it.is_empty());
    let rank = |text: &&str| (!unknown::is_known(text), unknown::is_blank(text));
    given.min_by_key(rank).unwrap_or_default()
}

impl<'e> Role<'e> {
    fn new(resource: &'e Resource) -> Self {
        let name = match attribute(resource, "name") {
            "" => {
                format!("{}{}", attribute(resource, "name_prefix"), unknown::stand_in("generated"))
            }
            name => name.to_owned(),
        };
        let policy = serde_json::from_str::<Value>(attribute(resource, "assume_role_policy")).ok();
        let statements = policy.map(|policy| one_or_many(&policy["Statement"]).to_vec());
        let statements =
            statements.filter(|all| !all.is_empty() && all.iter().all(Value::is_object));
        // A role can only trust an identity provider of its own account.
        let providers = statements.iter().flatten().map(|it| it["Principal"]["Federated"].text());
        let arns = [attribute(resource, "arn")].into_iter().chain(providers);
        let is_account = |it: &&str| it.len() == 12 && unknown::is_known(it);
        let account =
            arns.filter_map(|arn| arn.split(':').nth(4)).find(is_account).map(str::to_owned);
        Self { resource, name: name.to_lowercase(), account, statements }
    }

    /// The subjects that its conditions spell out.
    pub(super) fn subjects(&self) -> Vec<&str> {
        let conditions = self.statements.iter().flatten().flat_map(conditions);
        let subjects = conditions.filter(|(_, key, _)| key.ends_with(":sub"));
        subjects.flat_map(|(.., values)| values).map(Json::text).collect()
    }

    /// Why it certainly refuses a token, as a clause; `None` if it may accept it.
    pub(super) fn refusal(&self, subject: &str, audience: &str) -> Option<String> {
        let mut reasons = Vec::new();
        for statement in self.statements.as_ref()?.iter().filter(|it| allows_web_identity(it)) {
            reasons.push(conditions(statement).find_map(|it| unmet(it, subject, audience))?);
        }
        Some(reasons.into_iter().next().unwrap_or_else(|| "trusts no OIDC provider".to_owned()))
    }
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(value),
    }
}

fn allows_web_identity(statement: &Value) -> bool {
    let is_action = |action: &Value| {
        !unknown::is_known(action.text()) || glob::matches(&action.text().to_lowercase(), ACTION)
    };
    let actions = one_or_many(&statement["Action"]);
    statement["Effect"] != "Deny" && (actions.is_empty() || actions.iter().any(is_action))
}

/// An operator, a key, and the values of which one must fit.
type Condition<'v> = (&'v str, &'v str, &'v [Value]);

fn conditions(statement: &Value) -> impl Iterator<Item = Condition<'_>> {
    statement["Condition"].entries().flat_map(|(operator, keys)| {
        keys.entries().map(move |(key, values)| (&**operator, &**key, one_or_many(values)))
    })
}

fn unmet((operator, key, values): Condition<'_>, subject: &str, audience: &str) -> Option<String> {
    let is_like = match operator.trim_start_matches("ForAnyValue:") {
        "StringEquals" => false,
        "StringLike" => true,
        _ => return None,
    };
    let (issuer, claim) = key.rsplit_once(':')?;
    let wanted = match claim {
        "sub" => subject,
        "aud" => audience,
        _ => return None,
    };
    if let Some(start) = ["https://", "arn:"].iter().find(|start| issuer.starts_with(**start)) {
        return Some(format!("has a condition key that starts with {start}, which no token has"));
    }
    let fits = |pattern: &str, is_like: bool| match is_like && pattern.contains(['*', '?']) {
        true if unknown::is_known(pattern) && unknown::is_known(wanted) => {
            glob::matches(pattern, wanted)
        }
        true => unknown::may_equal(&pattern.replace(['*', '?'], &unknown::stand_in("any")), wanted),
        // IAM fills in a policy variable.
        false => pattern.contains("${") || unknown::may_equal(pattern, wanted),
    };
    let texts = || values.iter().map(Json::text);
    if values.is_empty() || texts().any(|text| fits(text, is_like)) {
        None
    } else if texts().any(|text| fits(text, true)) {
        Some("has a wildcard under StringEquals, which only StringLike expands".to_owned())
    } else if claim == "aud" {
        Some(format!("does not accept the audience {audience}"))
    } else if let Some(short) = texts().find(|text| !text.starts_with(SUBJECT_PREFIX)) {
        Some(format!("trusts {short}, and a subject starts with {SUBJECT_PREFIX}"))
    } else {
        let accounts =
            texts().map(|text| text.trim_start_matches(SUBJECT_PREFIX).replacen(':', "/", 1));
        Some(format!("trusts only {}", named(accounts)))
    }
}
