//! Faults between tenure and a real API server, on the second page of its ConfigMaps.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use tenure_lab::Lab;
use tenure_model::live::LiveCluster;

use crate::mock::{Mock, Reply, Request};
use crate::{connect, read_all};

/// More than one page holds.
const OBJECTS: usize = 1100;

fn relay(request: &Request, is_cut: bool) -> Reply {
    let accept = request.headers.lines().find_map(|line| line.strip_prefix("accept: "));
    let mut body = Vec::new();
    let answer = Lab::shared().api().stream(&request.url, accept.unwrap_or("*/*"));
    match answer.and_then(|mut answer| Ok(answer.read_to_end(&mut body)?)) {
        Ok(_) => Reply::Relayed { body, is_cut },
        Err(_) => Reply::Refusal(404, "the server refused"),
    }
}

/// `fault` gets each request for a second page, and how many came before it.
fn read_through(fault: fn(&Request, usize) -> Reply) -> LiveCluster {
    let turn = AtomicUsize::new(0);
    let proxy = Mock::start(move |request| {
        Some(match request.url.contains("/configmaps?") && request.url.contains("continue=") {
            true => fault(request, turn.fetch_add(1, Ordering::SeqCst)),
            false => relay(request, false),
        })
    });
    read_all(&connect(proxy.kubeconfig()))
}

#[test]
#[ignore = "needs the lab"]
fn a_reading_is_whole_or_says_what_it_lacks() {
    let (lab, namespace) = (Lab::shared(), Lab::shared().namespace("proxy"));
    let collection = format!("/api/v1/namespaces/{namespace}/configmaps");
    for n in 0..OBJECTS {
        lab.api().create(&collection, &json!({"metadata": {"name": format!("many-{n}")}})).unwrap();
    }
    let found = |live: &LiveCluster| {
        live.objects.iter().filter(|object| object.id.name.starts_with("many-")).count()
    };
    let gap = |live: &LiveCluster| {
        live.blind_spots.iter().find(|spot| spot.what == "configmaps").map(|spot| spot.why.clone())
    };

    let live = read_through(|request, turn| match turn {
        0 => Reply::Cut(json!({"kind": "List", "items": []})),
        1 => Reply::RetryAfter(1),
        2 => Reply::Refusal(500, "etcd is away"),
        3 => Reply::Refusal(410, "too old"),
        _ => {
            std::thread::sleep(Duration::from_millis(500));
            relay(request, false)
        }
    });
    assert_eq!((found(&live), gap(&live)), (OBJECTS, None));

    let live = read_through(|request, _| relay(request, true));
    assert_eq!(found(&live), 0);
    assert!(gap(&live).is_some_and(|why| why.contains("cut short")), "{:?}", live.blind_spots);
}
