//! The controller and its gates, run as the real binary.

mod access;
mod chart;
mod command_line;
mod releases;
mod rollouts;
mod service;
mod stage;
mod traffic;
mod watching;

use std::thread;

use serde_json::json;

use service::Service;
use stage::Stage;

/// The scenarios spend their time waiting, so they share one controller and run side by side.
/// One of them kills it twice, which the others must not notice.
#[test]
#[ignore = "needs the lab"]
fn the_controller_gates_rollouts_and_watches_the_cluster() {
    let stage = &Stage::start();
    thread::scope(|scope| {
        for &(name, scenario) in [rollouts::SCENARIOS, releases::SCENARIOS].into_iter().flatten() {
            thread::Builder::new()
                .name(name.into())
                .spawn_scoped(scope, move || scenario(stage))
                .unwrap();
        }
        chart::its_account_may_do_little(stage);
        access::a_token_that_may_not_get_the_application_arms_nothing(stage);
    });
    thread::scope(|scope| {
        scope.spawn(|| watching::reports_a_field_that_keeps_being_removed(stage));
        watching::reports_drift_fights_and_new_kinds(stage);
    });
    let service = Service::standalone(stage, "restart", json!({}));
    watching::survives_a_restart_of_the_api_server(&service);
    let standby = stage.start_controller(access::BAD_TOKEN);
    watching::hands_over_at_shutdown(stage, &standby);
    access::a_bad_token_arms_nothing(&service, &standby);
}
