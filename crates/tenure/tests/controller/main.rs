//! The controller and its gates, run as the real binary.

mod chart;
mod command_line;
mod rollouts;
mod service;
mod stage;
mod traffic;
mod watching;

use std::thread;

use stage::Stage;

/// The scenarios spend their time waiting, so they share one controller and run side by side.
/// One of them kills it twice, which the others must not notice.
#[test]
#[ignore = "needs the lab"]
fn the_controller_gates_rollouts_and_watches_the_cluster() {
    let stage = &Stage::start();
    thread::scope(|scope| {
        for &(name, scenario) in rollouts::SCENARIOS {
            thread::Builder::new()
                .name(name.into())
                .spawn_scoped(scope, move || scenario(stage))
                .unwrap();
        }
        chart::its_account_may_do_little(stage);
    });
    watching::reports_drift_fights_and_new_kinds(stage);
    watching::survives_a_restart_of_the_api_server(stage);
    watching::hands_over_at_shutdown(stage);
}
