use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use tenure_lab::{Component, Lab, Options, wait_until};

/// Set in the copy of this test that holds the lab and gets killed.
const VICTIM: &str = "TENURE_LAB_VICTIM";

#[test]
#[ignore = "needs the lab"]
fn a_killed_test_leaves_nothing_behind() {
    if std::env::var_os(VICTIM).is_some() {
        let lab = Lab::start(Options::without_argocd());
        lab.suspend(Component::ApiServer);
        println!("\n{} {}", lab.server(), lab.kubeconfig().parent().unwrap().display());
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    let mut victim = tenure_files::program::command(std::env::current_exe().unwrap())
        .args(["a_killed_test_leaves_nothing_behind", "--ignored", "--nocapture"])
        .env(VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
    let report = lines.find_map(|line| line.strip_prefix("https://").map(str::to_owned)).unwrap();
    let (address, dir) = report.split_once(' ').unwrap();
    let connection = TcpStream::connect(address).unwrap();
    assert!(Path::new(dir).exists());

    victim.kill().unwrap();
    victim.wait().unwrap();
    // Another lab may take the port at once, so watch this connection and not the port.
    connection.set_nonblocking(true).unwrap();
    wait_until("the API server to end", || {
        !connection
            .peek(&mut [0])
            .is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    });
    wait_until("the directory to go", || !Path::new(dir).exists());
}
