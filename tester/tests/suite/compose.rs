//! `margay run`, on a Docker engine that has the images of `docker/build margay nginx ngtcp2-1.11`.

use std::net::UdpSocket;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use margay::experiment::{Standing, Summary};
use margay::results::Verdict;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::command::{ROOT, Workspace};
use crate::ran::*;

fn housed(mut file: Value) -> Value {
    file["network_environment"] = json!({"type": "docker_compose"});
    file
}

fn docker(line: &str) -> String {
    let output = Command::new("docker").args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The name of the network of the first test, with which those of its containers start.
fn network(workspace: &Workspace) -> String {
    let file = files_below(&workspace.path("margay-out")).into_iter().find(|file| file.ends_with("compose.yaml"));
    let file: Value = yaml_serde::from_str(&text(&file.unwrap())).unwrap();
    file["networks"]["default"]["name"].as_str().unwrap().into()
}

fn is_gone(network: &str) -> bool {
    ["ps --all", "network ls"].iter().all(|list| docker(&format!("{list} --quiet --filter name={network}")).is_empty())
}

fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to pass");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A run whose server has started, and will never listen.
fn stalled(workspace: &Workspace, ports: &[String]) -> Child {
    let mut file = housed(pair(quinn(), quinn()));
    file["timeout"] = 600.into();
    file["services"]["server"] = json!({
        "image": "margay", "command_override": ["sh", "-c", "touch /out/begun; sleep 600"],
        "volumes": ["./:/out"], "ports": ports,
    });
    workspace.write("e.yaml", &file.to_string());
    let run = workspace.command("run e.yaml --json").stdout(Stdio::piped()).spawn().unwrap();
    eventually(|| workspace.path("begun").exists());
    run
}

fn summary(run: Child) -> (Option<i32>, Summary) {
    let output = run.wait_with_output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn the_example_tests_three_servers_and_leaves_their_logs_and_no_container() {
    let ran = example("compose");
    for test in 0..3 {
        let results = ran.results(test);
        assert!(results.tested_anything() && !results.target.starts_with("127."));
        assert!(results.timings.peak_memory_bytes.is_some());
    }
    assert!(ran.records(0, "server", "log").contains("listening on") && is_gone(&network(&ran.workspace)));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn the_example_tests_a_client_and_pairs_it_with_a_server() {
    let ran = example("compose-client");
    assert!(ran.results(0).count(Verdict::Pass) > 0);
    assert_eq!(ran.results(1).case("experiment.exchange").unwrap().verdict, Verdict::Pass);
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn the_example_of_minip_passes() {
    assert_eq!(example("compose-minip").standings(), [Standing::Passed; 2]);
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn arguments_variables_and_paths_reach_the_container_byte_for_byte() {
    let (workspace, mut file) = (Workspace::new(), housed(with_awkward_texts("/out/got")));
    let folder = "it's a \"$HOME\" & {{x}};";
    file["services"]["iut"]["volumes"] = json!([format!("./{folder}:/out"), "named:/named"]);
    workspace.write("e.yaml", &file.to_string());
    let ran = Ran::of(workspace, "e.yaml --out 'out $PWD'");
    assert_eq!((ran.status, ran.workspace.read(&format!("{folder}/got"))), (0, awkward_bytes().repeat(2)));
    assert!(files_below(&ran.folder(0)).iter().all(|file| !text(file).contains("Goodbye")));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn a_users_image_runs_its_own_command_and_needs_no_shell_or_library() {
    let (workspace, name) = (Workspace::new(), format!("margay-test-{}", std::process::id()));
    let steps = "FROM margay\nRUN rm /bin/sh\nCMD [\"embedded\", \"ping-pong-server\", \"0.0.0.0:7777\"]\n";
    workspace.write("Dockerfile", steps);
    docker(&format!("build --quiet --tag {name} {}", workspace.path("").display()));
    workspace.write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\nCMD [\"/absent\"]\n");
    docker(&format!("build --quiet --tag {name}:empty {}", workspace.path("").display()));
    let tests = [name.clone(), format!("{name}:empty")].map(|image| {
        let mut file = housed(minip("functional", "server"));
        file["services"]["iut"] = json!({"image": image, "ports": ["7777/udp"], "protocol": {"name": "minip"}});
        file
    });
    let ran = run(&json!({"tests": tests}));
    docker(&format!("image rm {name} {name}:empty"));
    assert_eq!(ran.standings(), [Standing::Passed, Standing::Untested]);
    assert!(ran.summary.tests[1].reason.contains("cannot start `/absent` in the image"));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn a_death_in_a_container_is_found_and_a_signal_is_told_from_an_exit_status() {
    let mut dying = minip("vulnerable", "server");
    dying["services"]["tester"]["implementation"]["test"] = "ping_server_test".into();
    let client = |script| json!({"image": "margay", "command_override": ["sh", "-c", script, "{{url}}"]});
    let tests = [dying, pair(quinn(), client("kill -SEGV $$")), pair(quinn(), client("exit 139"))];
    let ran = run(&json!({"tests": tests.map(housed)}));
    assert_eq!(ran.standings(), [Standing::Failed, Standing::Failed, Standing::Untested]);
    assert!(ran.summary.tests[2].reason.contains("exit status: 139"));
    assert!(ran.results(0).findings[0].died && ran.results(1).findings[0].observed.contains("SIGSEGV"));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn ctrl_c_takes_the_bed_down() {
    let workspace = Workspace::new();
    let run = stalled(&workspace, &[]);
    assert_eq!(docker(&format!("network inspect --format {{{{.Internal}}}} {}", network(&workspace))), "true\n");
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(summary(run).0, Some(130));
    assert!(is_gone(&network(&workspace)));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn a_run_that_is_killed_leaves_nothing_in_the_way_of_the_next() {
    let port = (9_000..10_000).find(|port| UdpSocket::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    let (workspace, ports) = (Workspace::new(), [format!("{port}:4443/udp")]);
    let mut killed = stalled(&workspace, &ports);
    let network = network(&workspace);
    assert_eq!(docker(&format!("port {network}-server")), format!("4443/udp -> 127.0.0.1:{port}\n"));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let mut next = housed(minip("functional", "server"));
    next["services"]["iut"]["ports"] = json!(ports);
    assert_eq!(run(&next).status, 0);
    eventually(|| is_gone(&network));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn a_container_that_someone_stops_accuses_nobody() {
    let workspace = Workspace::new();
    let run = stalled(&workspace, &[]);
    docker(&format!("kill {}-server", network(&workspace)));
    let (status, summary) = summary(run);
    assert_eq!((status, &*summary.tests[0].reason), (Some(3), "a container was stopped during the test"));
}

#[test]
#[ignore = "needs Docker and margay's images"]
fn the_compose_file_for_people_tests_its_server() {
    let workspace = Workspace::new();
    let file = std::fs::read_to_string(format!("{ROOT}/docker/compose.yaml")).unwrap();
    workspace.write("compose.yaml", &file.replace("--direct,", "--direct, --filter, frame.handshake_done,"));
    let script = "docker compose version && set -- docker compose || set -- docker-compose
        \"$@\" -p \"$0\" run -T --user \"$(id -u)\" tester; \"$@\" -p \"$0\" down";
    std::fs::create_dir(workspace.path("margay-out")).unwrap();
    let mut compose = Command::new("sh");
    compose.args(["-c", script, &format!("margay-by-hand-{}", std::process::id())]).current_dir(workspace.path(""));
    assert!(workspace.finish("in compose", compose.output().unwrap()).results().count(Verdict::Pass) > 0);
}
