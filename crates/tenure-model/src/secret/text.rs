//! Finding and hiding the secrets in text, in time linear in its length.

use std::ops::Range;

use super::{HIDDEN, Reading, known, pairs, shapes};

/// `text` as it may leave the process. tenure's own wording is never changed.
pub fn hide(text: &str) -> String {
    hide_keeping(text, &|_| false)
}

/// As [`hide`], apart from the known secrets that `keeps` allows.
pub fn hide_keeping(text: &str, keeps: &dyn Fn(&str) -> bool) -> String {
    crate::unknown::shown(without(text, Reading::Prose, keeps))
}

/// As [`hide`], for a value or another program's message, where even a plain word can be a secret.
pub fn hide_quoted(text: &str) -> String {
    without(text, Reading::Quoted, &|_| false)
}

/// The secrets in a value or a stretch of a file, in order and apart.
pub fn credentials_in(text: &str) -> Vec<Range<usize>> {
    find(text, Reading::Committed, &|_| false)
}

/// Says which known secrets stay all the same.
pub(super) type Keeps<'k> = &'k dyn Fn(&str) -> bool;

pub(super) fn without(text: &str, reading: Reading, keeps: Keeps) -> String {
    let (mut shown, mut done) = (String::with_capacity(text.len()), 0);
    for secret in find(text, reading, keeps) {
        shown.extend([&text[done..secret.start], HIDDEN]);
        done = secret.end;
    }
    shown + &text[done..]
}

fn find(text: &str, reading: Reading, keeps: Keeps) -> Vec<Range<usize>> {
    let mut found = known::find(text, reading);
    found.retain(|range| !keeps(&text[range.clone()]));
    found.extend(shapes::find(text, reading));
    if reading != Reading::Prose {
        found.extend(pairs::find(text));
    }
    if reading == Reading::Quoted {
        found.extend(super::random_words(text));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, range| {
        let overlaps = next.start <= range.end;
        if overlaps {
            range.end = range.end.max(next.end);
        }
        overlaps
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_known_by_shape() {
        let key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIBkg4LVWM9nuwNSk\n-----END EC PRIVATE KEY-----";
        for (before, secret, after) in [
            ("postgres://", "app:p@ss", "@db/x"),
            ("a,redis://", ":b", "@cache,redis://other"),
            ("https://", "bot:a/b", "@host/x.git"),
            ("https://", "0123456789abcdef0123", "@host/x.git"),
            ("repository ", "bot:pw", "@host:x.git"),
            ("", "u:p", "@tcp(db)/shop"),
            ("https://example.com/a?ref=v1&Token=", "x", "&b=c"),
            ("run --password=", "x", " --port=1"),
            ("run --db-password ", "s3cret", " now"),
            ("port 6379\nrequirepass ", "s3cret", "\n"),
            ("<user>ci</user><password>", "x", "</password>"),
            ("<name>jdo.ConnectionPassword</name>\n <value>", "s3cret", "</value>"),
            ("<property name=\"password\" value=\"", "s3cret", "\"/>"),
            ("<entry key=\"db.password\">", "s3cret", "</entry>"),
            ("define('DB_PASSWORD', '", "s3cret", "');"),
            ("\"app\" \"", "s3cret", "\"\n"),
            ("$db[\"password\"] = \"", "s3cret", "\";"),
            ("[OUTPUT]\n    HTTP_Passwd ", "s3cret", "\n"),
            ("mysqldump -uroot -p", "s3cret", " shop"),
            ("redis-cli -h cache -a '", "s3cret", "' ping"),
            ("CREATE USER app WITH PASSWORD '", "s3cret", "';"),
            ("CREATE USER app IDENTIFIED BY '", "s3cret", "';"),
            ("machine example.com login ci password ", "s3cret", "\n"),
            ("proxy_set_header X-Api-Key ", "Ng2pAa86XzQ4", ";"),
            ("sshpass -p ", "s3cret", " ssh host"),
            ("curl -sf -u admin:", "s3cret", " localhost"),
            ("Server=db;Password=", "x", ";Port=1"),
            ("use ", &format!("ghp_{}", "a1".repeat(18)), "."),
            ("", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln", ""),
            ("Authorization: Bearer ", "abc123def456", ""),
            ("https://hooks.slack.com/services/", "T000/B000/XXXXXXXX", ""),
            ("", key, "\n"),
            ("", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQpNSUlFb3dJQg==", ""),
        ] {
            let text = format!("{before}{secret}{after}");
            assert_eq!(hide(&text), format!("{before}{HIDDEN}{after}"));
            assert_eq!(hide(&hide(&text)), hide(&text));
            assert_eq!(found(&text), [secret]);
        }
    }

    #[test]
    fn base64_is_a_secret_if_its_text_has_one() {
        let [with, without] = ["REJfUEFTU1dPUkQ9czNjcmV0Cg==", "TE9HX0xFVkVMPWRlYnVnCg=="];
        assert_eq!(found(&format!("a.env: {with}\nb.env: {without}")), [with]);
    }

    #[test]
    fn a_private_key_is_known_in_der_and_a_public_one_is_not() {
        let private = "MC4CAQAwBQYDK2VwBCIEIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
        let public = "MCowBQYDK2VwAyEAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
        assert_eq!(found(&format!("a.der: {private}\nb.der: {public}")), [private]);
    }

    fn found(text: &str) -> Vec<&str> {
        credentials_in(text).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn addresses_and_wording_stay() {
        for text in [
            "oci://host:5000/a@sha256:1f",
            "docker://image:tag@sha256:1f",
            "image:tag@sha256:1f",
            "ssh://git@example.com/a.git",
            "git::git@example.com:a/b.git",
            "terraform:infra@prod:helm_release.web",
            "infra@prod:helm_release.web",
            "user:alice@example.com",
            "a bearer credential, --password-file=/a or --token --other",
            "cannot read the token: no such file",
            "mysql -uroot -p$ROOT_PASSWORD -P3306; mkdir -p data",
            "mysqladmin ping -p\"${PASSWORD}\" --port 1",
            "curl -u admin:$(cat /run/key) localhost",
            "<password>${env.PASSWORD}</password><name>ci</name>",
            "# requirepass foobared",
            "define('DB_HOST', 'db'); <property name=\"password\" value=\"${password}\"/>",
            "proxy_set_header X-Api-Key $http_x_api_key; the token TokenReview, image Ab3Ab3Ab3Ab3",
        ] {
            assert_eq!((hide(text).as_str(), found(text)), (text, vec![]));
        }
        assert_eq!(hide("the --password flag"), "the --password flag");
    }

    #[test]
    fn values_under_a_credentials_name_are_found_in_any_file() {
        for text in [
            "db:\n  password: pl4nted # why\n  user: app",
            "db: {user: app, password: pl4nted}",
            "  token: |\n    pl4nted\n  next: 1",
            "env:\n- name: A\n  value: b\n- name: DB_PASS\n  value: 'pl4nted'\n- name: C\n  value: d",
            "- value: pl4nted\n  name: DB_PASS\n- value: b\n  name: A",
            "set {\n  name  = \"db.password\"\n  type = \"string\"\n  value = \"pl4nted\"\n}",
            "  api_key = \"pl4nted\"",
            r#"{"user":"app","clientSecret":"pl4nted"}"#,
            r#"config: "{\"user\":\"app\",\"password\":\"pl4nted\"}""#,
            r#"values = "user: app\npassword: pl4nted\n""#,
            "export DB_PASS=pl4nted",
            "[db]\npassword = pl4nted",
            "args:\n- --password\n- pl4nted",
            r#"args: ["--password", "pl4nted"]"#,
        ] {
            assert_eq!(found(text), ["pl4nted"], "{text}");
        }
    }

    #[test]
    fn references_in_a_file_are_not() {
        for text in [
            "existingSecret: db\ntlsSecret: my-tls\npassword: \"\"\ntoken:\n  create: true",
            "- name: DB_PASS\n  valueFrom:\n    secretKeyRef: {name: db, key: password}",
            "- name: DB_PASS\n- name: MODE\n  value: live",
            "- secretKey: url\n  remoteRef:\n    key: shop/db",
            "password = var.password\ntoken = random_password.a.result\napi_key = file(\"k\")",
            "url: postgres://app:$(PW)@db/x\nother: postgres://app@db/x",
            "repoURL: https://acme@dev.azure.com/acme/ops",
            "password: {{ .Values.password }}\nargs: [--password=$(PW)]",
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }
}
