//! Each rule's page is true: the rule reports its "Before", and not its "After".
//!
//! A page shows fragments. A scene puts them into the least repository or cluster that they need.

mod argocd;
mod live;
mod page;
mod policy;
mod terraform;

#[test]
fn every_rule_has_a_scene() {
    let scenes = [
        include_str!("argocd.rs"),
        include_str!("live.rs"),
        include_str!("policy.rs"),
        include_str!("terraform.rs"),
    ]
    .concat();
    for rule in tenure_rules::rules() {
        assert!(scenes.contains(&format!("Page::of(\"{}\")", rule.name)), "{} has none", rule.name);
    }
}
