use serde_json::{Value, json};
use tenure_cluster::{Cause, ClusterError, Deletion};
use tenure_lab::Lab;
use tenure_model::ObjectId;

use crate::connect;

fn object(kind: &str, namespace: &str, data: &Value) -> (ObjectId, Value) {
    let metadata = json!({"name": "web", "namespace": namespace});
    let body = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data});
    (ObjectId::of(&body, namespace), body)
}

fn cause<T: std::fmt::Debug>(result: Result<T, ClusterError>) -> Cause {
    result.expect_err("a refusal").cause
}

#[test]
#[ignore = "needs the lab"]
fn each_verb_writes_and_each_refusal_has_its_cause() {
    let lab = Lab::shared();
    let (namespace, cluster) = (lab.namespace("write"), connect(lab.kubeconfig()));
    let (ours, theirs) = (cluster.writer("tenure test"), cluster.writer("other"));
    let (id, body) = object("ConfigMap", &namespace, &json!({"a": "1"}));
    let (_, changed) = object("ConfigMap", &namespace, &json!({"a": "2"}));

    assert_eq!(ours.dry_run(true).apply(&body, false).unwrap()["data"]["a"], "1");
    assert_eq!(cause(ours.merge_patch(&id, &json!({}))), Cause::NotFound);
    let first = ours.create(&body).unwrap();
    assert_eq!(cluster.get(&id).unwrap().unwrap().managers[0].name, "tenure test");
    assert_eq!(cause(ours.create(&body)), Cause::Conflict);
    assert_eq!(cause(theirs.apply(&changed, false)), Cause::Conflict);
    assert_eq!(theirs.apply(&changed, true).unwrap()["data"]["a"], "2");
    assert_eq!(cause(ours.replace(&first)), Cause::Conflict);
    assert_eq!(ours.replace(&body).unwrap()["data"]["a"], "1");

    let remove_if = |a| json!([{"op": "test", "path": "/data/a", "value": a}, {"op": "remove", "path": "/data/a"}]);
    assert_eq!(cause(ours.json_patch(&id, &remove_if("2"))), Cause::Invalid);
    ours.json_patch(&id, &remove_if("1")).unwrap();
    ours.merge_patch(&id, &json!({"metadata": {"labels": {"a": "b"}}})).unwrap();
    let listed = cluster.list_raw("", "ConfigMap", &namespace, "a in (b)").unwrap();
    assert_eq!(
        (listed.len(), &listed[0]["kind"], &listed[0]["data"]),
        (1, &json!("ConfigMap"), &Value::Null)
    );

    let reader = connect(lab.read_only_kubeconfig());
    let of = |uid: &str| Deletion { uid: Some(uid.to_owned()), ..Deletion::default() };
    let exact = of(first["metadata"]["uid"].as_str().unwrap());
    assert_eq!(cause(reader.writer("a").delete(&id, &exact)), Cause::Forbidden);
    assert_eq!(cause(ours.delete(&id, &of("another"))), Cause::Conflict);
    ours.dry_run(true).delete(&id, &exact).unwrap();
    assert!(cluster.get_raw(&id).unwrap().is_some());
    ours.delete(&id, &exact).unwrap();
    assert!(cluster.get_raw(&id).unwrap().is_none());
}

#[test]
#[ignore = "needs the lab"]
fn a_refusal_never_repeats_a_secrets_values() {
    let lab = Lab::shared();
    let (namespace, cluster) = (lab.namespace("echo"), connect(lab.kubeconfig()));
    let writer = cluster.writer("test");
    let (id, body) = object("Secret", &namespace, &json!({"a": "cGxhbnRlZA=="}));
    writer.create(&body).unwrap();
    let (_, mistyped) = object("Secret", &namespace, &json!({"a": ["cGxhbnRlZA=="]}));
    for refused in [
        writer.merge_patch(&id, &json!({"data": {"b": 1}})),
        writer.merge_patch(&id, &json!({"type": "cGxhbnRlZA=="})),
        writer.json_patch(&id, &json!([{"op": "test", "path": "/data/a", "value": "cGxhbnRlZB"}])),
        writer.apply(&mistyped, true),
        writer.replace(&mistyped),
    ] {
        let error = format!("{:?}", refused.unwrap_err());
        assert!(!error.contains("cGxhbnRlZ") && !error.contains("planted"), "{error}");
    }
}
