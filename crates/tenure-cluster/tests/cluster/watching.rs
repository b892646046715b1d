//! Whatever becomes of a watch, the reflector catches up or reports the gap.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenure_cluster::Reflector;

use crate::connect;
use crate::mock::{Mock, Reply, Request, page};

const PATIENCE: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(20);

fn is_watch(request: &Request) -> bool {
    request.url.contains("watch=true")
}

/// The script answers for Pods. Where it gives nothing, a watch stays quiet.
fn reflector(
    script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
) -> (Mock, Reflector) {
    let mock = Mock::start(move |request| {
        let scripted = request.url.contains("/pods").then(|| script(request)).flatten();
        scripted.or_else(|| is_watch(request).then(|| Reply::Events(Vec::new())))
    });
    let reflector = connect(mock.kubeconfig()).reflector(Vec::new(), |_| {});
    (mock, reflector)
}

/// Waits for these Pods, and for these reasons of blind spots.
#[track_caller]
fn await_state(reflector: &mut Reflector, pods: &[&str], gaps: &[&str]) {
    let started = Instant::now();
    loop {
        reflector.follow(TICK, |_, _| {});
        let live = reflector.live();
        let found = live.objects.iter().filter(|object| object.id.kind == "Pod");
        let found = Vec::from_iter(found.map(|pod| pod.id.name.as_str()));
        let reasons = Vec::from_iter(live.blind_spots.iter().map(|spot| spot.why.as_str()));
        if found == pods && reasons == gaps {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "{found:?}, {reasons:?}");
    }
}

fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name, "namespace": "prod", "resourceVersion": "7"}})
}

#[test]
fn metadata_is_listed_in_small_pages_and_then_watched() {
    let (mock, mut reflector) = reflector(|request| {
        Some(match (is_watch(request), request.url.contains("continue=next")) {
            (true, _) => Reply::Events(vec![("ADDED", pod("c")), ("DELETED", pod("a"))]),
            (_, false) => Reply::Json(page(&["a"], "next")),
            (_, true) => Reply::Json(page(&["b"], "")),
        })
    });
    await_state(&mut reflector, &["b", "c"], &[]);
    let requests = mock.requests("/pods");
    assert_eq!((requests.len(), mock.requests("/pods?&limit=100").len()), (3, 2));
    for Request { headers, .. } in requests {
        assert!(headers.contains("as=PartialObjectMetadata") && headers.contains("tenure/"));
    }
}

#[test]
fn a_kind_whose_bodies_are_wanted_is_listed_and_watched_whole() {
    let mock = Mock::start(|request| is_watch(request).then(|| Reply::Events(Vec::new())));
    let bodies = vec![(String::new(), "Pod".to_owned())];
    await_state(&mut connect(mock.kubeconfig()).reflector(bodies, |_| {}), &["only"], &[]);
    let is_whole = |request: &Request| !request.headers.contains("PartialObjectMetadata");
    assert_eq!(Vec::from_iter(mock.requests("/pods").iter().map(is_whole)), [true, true]);
}

#[test]
fn at_most_two_kinds_are_listed_at_once() {
    let counts = Arc::new([0, 0].map(AtomicUsize::new));
    let shared = counts.clone();
    let mock = Mock::start(move |request| {
        let [now, most] = &*shared;
        if request.url.contains("limit=") {
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            thread::sleep(Duration::from_millis(200));
            now.fetch_sub(1, SeqCst);
        }
        is_watch(request).then(|| Reply::Events(Vec::new()))
    });
    await_state(&mut connect(mock.kubeconfig()).reflector(Vec::new(), |_| {}), &["only"], &[]);
    assert!(mock.requests("limit=").len() > 2 && counts[1].load(SeqCst) <= 2);
}

#[test]
fn a_quiet_watch_that_was_refused_goes_on_without_a_new_list() {
    let (mock, mut reflector) = reflector(|request| {
        (is_watch(request) && request.repeats == 0).then_some(Reply::Refusal(403, "starting"))
    });
    await_state(&mut reflector, &["only"], &["this user may not watch them"]);
    await_state(&mut reflector, &["only"], &[]);
    assert_eq!(mock.requests("/pods?&limit").len(), 1);
}

#[test]
fn a_forbidden_kind_is_tried_ever_more_slowly() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let (_mock, mut reflector) = reflector(move |_| {
        noted.lock().unwrap().push(Instant::now());
        Some(Reply::Refusal(403, "no"))
    });
    while times.lock().unwrap().len() < 3 {
        await_state(&mut reflector, &[], &["this user may not watch them"]);
    }
    let times = times.lock().unwrap();
    assert!(times[2] - times[1] >= Duration::from_millis(1600));
}

#[test]
fn a_version_that_the_server_lacks_leads_to_a_new_list() {
    let inside = |code: u16| Reply::Events(vec![("ERROR", json!({"code": code}))]);
    let refusals = [inside(410), inside(504), Reply::Refusal(410, "too old")];
    let mirrors = refusals.map(|refusal| {
        let refusal = Mutex::new(Some(refusal));
        reflector(move |request| match is_watch(request) {
            true => refusal.lock().unwrap().take(),
            false => (request.repeats > 0).then(|| Reply::Json(page(&["new"], ""))),
        })
    });
    for (_mock, mut reflector) in mirrors {
        await_state(&mut reflector, &["new"], &[]);
    }
}

#[test]
fn an_unreadable_event_is_neither_quoted_nor_skipped() {
    let events = [json!({"metadata": "planted"}), {
        json!({"metadata": {"name": "a", "resourceVersion": "7", "labels": "planted"}})
    }];
    for event in events {
        let (_mock, mut reflector) =
            reflector(move |request| match (is_watch(request), request.repeats) {
                (true, 0) => Some(Reply::Events(vec![("ADDED", event.clone())])),
                (false, 1) => Some(Reply::Json(page(&["a"], ""))),
                _ => None,
            });
        let why = "the server's answer is not what was expected";
        await_state(&mut reflector, &["only"], &[why]);
        await_state(&mut reflector, &["a"], &[]);
    }
}

#[test]
fn a_list_that_never_ends_is_a_blind_spot() {
    let (_mock, mut reflector) = reflector(|_| Some(Reply::Json(page(&["a"], "next"))));
    await_state(&mut reflector, &[], &["the server's list does not end"]);
}

#[test]
fn a_watch_that_ends_at_once_is_not_renewed_in_a_tight_loop() {
    let (mock, mut reflector) =
        reflector(|request| is_watch(request).then(|| Reply::Cut(json!({}))));
    let started = Instant::now();
    reflector.follow(Duration::from_millis(1500), |_, _| {});
    let watches = mock.requests("/pods?&watch").len() as u64;
    assert!((1..=started.elapsed().as_secs() + 2).contains(&watches), "{watches}");
}
