//! Whatever the server does, the answer is whole or the gap is reported.

use std::io::Write;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tenure_cluster::{Cause, Selection};
use tenure_model::ObjectId;
use tenure_model::live::LiveCluster;

use crate::mock::{Mock, Reply, Request, list, page};
use crate::{connect, read_all};

fn pods(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Mock {
    Mock::start(move |request| request.url.contains("/pods").then(|| script(request)))
}

fn pod_names(live: &LiveCluster) -> Vec<&str> {
    let pods = live.objects.iter().filter(|object| object.id.kind == "Pod");
    pods.map(|pod| pod.id.name.as_str()).collect()
}

/// Why Pods are a blind spot, in a reading that has everything else.
fn gap(mock: &Mock) -> String {
    let live = read_all(&connect(mock.kubeconfig()).with_timeout(Duration::from_secs(2)));
    assert_eq!(live.unread_kinds, [(String::new(), "Pod".to_owned())]);
    assert_eq!((pod_names(&live).len(), live.objects.len(), live.blind_spots.len()), (0, 3, 1));
    live.blind_spots[0].why.clone()
}

fn is_second_page(request: &Request) -> bool {
    request.url.contains("continue=next")
}

#[test]
fn dropped_connections_and_server_errors_are_retried_on_the_page_that_failed() {
    let mock = pods(|request| match (is_second_page(request), request.repeats) {
        (false, _) => Reply::Json(page(&["a"], "next")),
        (true, 0) => Reply::Cut(page(&["b"], "")),
        (true, 1) => Reply::Refusal(500, "etcdserver: leader changed"),
        (true, _) => Reply::Json(page(&["b"], "")),
    });
    let live = read_all(&connect(mock.kubeconfig()));
    assert_eq!((pod_names(&live), live.blind_spots.len()), (vec!["a", "b"], 0));
    assert_eq!((mock.requests("/pods").len(), mock.requests("/events").len()), (4, 0));
}

#[test]
fn retry_after_is_honoured() {
    let mock = pods(|request| match request.repeats {
        0 => Reply::RetryAfter(2),
        _ => Reply::Json(page(&["a"], "")),
    });
    let start = Instant::now();
    assert_eq!(pod_names(&read_all(&connect(mock.kubeconfig()))), ["a"]);
    assert!(start.elapsed() >= Duration::from_secs(2));
    assert!(gap(&pods(|_| Reply::RetryAfter(3600))).contains("429"));
}

#[test]
fn an_expired_continue_token_restarts_the_kind() {
    let mock = pods(|request| match (is_second_page(request), request.repeats) {
        (false, 0) => Reply::Json(page(&["gone"], "next")),
        (true, 0) => Reply::Refusal(410, "the provided continue parameter is too old"),
        (false, _) => Reply::Json(page(&["a"], "next")),
        (true, _) => Reply::Json(page(&["b"], "")),
    });
    assert_eq!(pod_names(&read_all(&connect(mock.kubeconfig()))), ["a", "b"]);
}

/// A real server does this once etcd has compacted past an idle kind's last write.
#[test]
fn a_cache_whose_tokens_are_always_too_old_is_passed_over() {
    let mock = pods(|request| match &request.url {
        url if url.contains("NotOlderThan") => Reply::Json(page(&["a"], "old")),
        url if url.contains("continue=old") => Reply::Refusal(410, "too old"),
        _ if is_second_page(request) => Reply::Json(page(&["b"], "")),
        _ => Reply::Json(page(&["a"], "next")),
    });
    assert_eq!(pod_names(&read_all(&connect(mock.kubeconfig()).with_server_cache())), ["a", "b"]);
}

#[test]
fn a_list_that_fails_half_way_is_a_gap_and_not_a_short_list() {
    let failing = |reply: fn() -> Reply| {
        gap(&pods(
            move |r| if is_second_page(r) { reply() } else { Reply::Json(page(&["a"], "next")) },
        ))
    };
    assert_eq!(failing(|| Reply::Refusal(500, "out of order")), "out of order");
    assert_eq!(failing(|| Reply::Refusal(410, "too old")), "too old");
    assert!(failing(|| Reply::Json(page(&["b"], "next"))).contains("does not end"));
    assert!(failing(|| Reply::Json(json!({}))).contains("not what was expected"));
}

#[test]
fn a_silent_server_times_out() {
    assert!(gap(&pods(|_| Reply::Silence)).contains("no answer in 2s"));
}

#[test]
fn an_answer_that_stalls_times_out() {
    assert!(gap(&pods(|_| Reply::Stall(page(&["a"], "")))).contains("no answer in 2s"));
}

#[test]
fn a_login_that_expires_during_the_reading_ends_it() {
    let mock = pods(|_| Reply::Refusal(401, "Unauthorized"));
    let error = connect(mock.kubeconfig()).read(&Selection::default()).unwrap_err();
    assert_eq!(error.cause, Cause::Login);
}

#[test]
fn a_dead_api_is_a_gap_in_the_older_discovery_too() {
    let mock = Mock::start(|r| (r.url == "/apis/apps/v1").then_some(Reply::Refusal(503, "down")));
    let cluster = connect(mock.kubeconfig());
    let (live, web) = (read_all(&cluster), ObjectId::new("apps", "Deployment", "prod", "web"));
    assert_eq!(live.blind_spots[0].what, "API apps/v1");
    assert!(!live.has_read_kind_of(&web));
    assert_eq!(cluster.get(&web).unwrap_err().cause, Cause::Server);
}

#[test]
fn a_failed_write_is_not_sent_again() {
    let mock = pods(|_| Reply::Refusal(500, "out of order"));
    let (cluster, pod) = (connect(mock.kubeconfig()), ObjectId::new("", "Pod", "prod", "a"));
    assert_eq!(
        cluster.writer("test").merge_patch(&pod, &json!({})).unwrap_err().cause,
        Cause::Server
    );
    let nameless = ObjectId { name: String::new(), ..pod };
    assert!(cluster.writer("test").delete(&nameless, &Default::default()).is_err());
    assert_eq!(mock.requests("/pods").len(), 1);
}

fn record(name: &str, revision: u32, status: &str, content: &[u8]) -> Value {
    json!({
        "metadata": {"name": format!("sh.helm.release.v1.{name}.v{revision}"), "namespace": "prod",
                     "labels": {"owner": "helm", "status": status}},
        "data": {"release": STANDARD.encode(STANDARD.encode(content))},
    })
}

#[test]
fn hundreds_of_long_histories_take_two_requests() {
    let newest = |name: &str| {
        let manifest = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}}}");
        let content = json!({"name": name, "info": {"status": "deployed"}, "manifest": manifest});
        record(name, 10, "deployed", content.to_string().as_bytes())
    };
    let mock = Mock::start(move |request| {
        let names = (0..200).map(|index| format!("web-{index}"));
        let records = names.flat_map(|name| {
            let old = if request.url.contains("superseded") { 0..0 } else { 1..10 };
            [newest(&name)].into_iter().chain(old.map(move |n| record(&name, n, "superseded", b"")))
        });
        request.url.contains("/secrets").then(|| Reply::Json(list(records.collect(), "")))
    });
    let live = read_all(&connect(mock.kubeconfig()));
    assert_eq!((live.releases.len(), mock.requests("/secrets").len()), (200, 2));
    assert!(
        live.releases.iter().all(|r| r.records.len() == 10 && r.manifests[0].id.name == r.name)
    );
}

#[test]
fn a_record_that_inflates_without_end_is_refused() {
    let mut bomb = GzEncoder::new(Vec::new(), Compression::fast());
    bomb.write_all(&vec![b' '; 65 << 20]).unwrap();
    let bomb = record("web", 1, "deployed", &bomb.finish().unwrap());
    let mock = Mock::start(move |request| match request.url.split_once("/secrets")? {
        (_, rest) if rest.starts_with('/') => Some(Reply::Json(bomb.clone())),
        _ => Some(Reply::Json(list(vec![bomb.clone()], ""))),
    });
    let live = read_all(&connect(mock.kubeconfig()));
    assert!(live.releases[0].unread);
    assert!(live.blind_spots[0].why.ends_with("inflates to over 64 MiB"));
}
