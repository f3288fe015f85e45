//! Reading experiment files, as `margay run --dry-run` shows it.

use crate::command::{Outcome, ROOT, Workspace};

const PLAIN: &str = "\
tests:
  - name: one
    network_environment: {type: shadow_ns, network: {latency: 10}}
    services:
      server:
        implementation: {name: picoquic, type: iut}
        protocol: {name: quic, version: rfc9000, role: server}
      ivy:
        implementation: {name: panther_ivy, type: testers, test: quic_server_test_stream}
        protocol: {name: quic, version: rfc9000, role: client, target: server}
";

fn run(text: &str, options: &str) -> Outcome {
    let workspace = Workspace::new();
    workspace.write("e.yaml", text);
    let outcome = workspace.run(&format!("run e.yaml {options}"));
    assert!(!workspace.path("margay-out").exists());
    outcome
}

fn plan(text: &str) -> String {
    let outcome = run(text, "--dry-run");
    assert_eq!(outcome.status, 0);
    outcome.stdout
}

/// With a line of keys for the server.
fn in_compose(keys: &str) -> String {
    PLAIN.replace("shadow_ns", "docker_compose").replace("server:\n", &format!("server:\n        {keys}\n"))
}

#[test]
fn the_published_schema_is_current() {
    let (path, current) = (format!("{ROOT}/experiments/experiment.schema.json"), margay::experiment::schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, margay::results::to_json(&current)).unwrap();
    }
    let published: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(published == current, "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn the_plan_shows_the_command_and_says_that_the_link_is_not_shadow() {
    let plan = plan(PLAIN);
    assert!(plan.contains("picoquic_server.py PORT CERT KEY WWW plain"));
    assert!(plan.contains("latency 10ms") && plan.contains("not the Shadow simulator"));
}

#[test]
fn a_byte_order_mark_crlf_letter_case_and_merge_keys_give_the_same_plan() {
    let shouting = ["iut", "testers", "quic,", "rfc9000", "client", "shadow_ns", "picoquic"]
        .into_iter()
        .fold(PLAIN.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    let merged = PLAIN
        .replacen("{name: quic, version: rfc9000,", "&base {<<: {<<: {name: quic}, version: rfc9000},", 1)
        .replacen("{name: quic, version: rfc9000,", "{<<: *base,", 1);
    for text in [format!("\u{feff}{PLAIN}"), PLAIN.replace('\n', "\r\n"), shouting, merged] {
        assert_eq!(plan(&text), plan(PLAIN));
    }
}

#[test]
fn a_mistake_has_its_line_and_column_and_the_nearest_word() {
    for (right, wrong, place, hint) in [
        ("shadow_ns", "shadow_n", "3:27", "`shadow_ns`"),
        ("latency", "latancy", "3:54", "`latency`"),
        ("picoquic", "picoquik", "6:26", "`picoquic`"),
        ("role: server", "role: sever", "7:50", "`server`"),
        ("test_stream", "test_strem", "9:60", "`quic_server_test_stream`"),
        ("target: server", "target: servre", "10:64", "`server`"),
        ("latency: 10", "packet_loss: 5", "3:54", "a fraction"),
        ("server_test", "client_test", "9:60", "tests a client"),
        ("rfc9000, role: server", "draft29, role: server", "7:32", "`rfc9000`"),
        ("role: client", "role: server", "7:9", "both servers"),
    ] {
        let outcome = run(&PLAIN.replace(right, wrong), "");
        outcome.assert_refused(2, &format!("e.yaml:{place}: "));
        outcome.assert_refused(2, hint);
    }
}

#[test]
fn keys_that_mean_nothing_are_listed_once() {
    let text = format!("metrics: {{enabled: false}}\n{}", PLAIN.replace("type: ", "build_mode: x, type: "));
    assert!(plan(&text).ends_with("note: margay ignores these keys: build_mode, metrics\n"));
}

#[test]
fn a_setting_beside_the_tests_is_refused() {
    run(&format!("iterations: 3\n{PLAIN}"), "").assert_refused(2, "e.yaml:1:1: iterations: beside `tests`");
}

#[test]
fn alias_bombs_and_huge_files_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    run(&format!("a0: &a0 [x]\n{}", String::from_iter((1..20).map(level))), "").assert_refused(2, "e.yaml");
    let wide = format!("a: &a {}\nb: [{}]\n", "x".repeat(60_000), "*a,".repeat(20_000));
    run(&wide, "").assert_refused(2, "the aliases make the file too large");
    run(&"[".repeat(100_000), "").assert_refused(2, "opening brackets");
    run(&"# padding\n".repeat(100_000), "").assert_refused(2, "larger than the limit");
}

#[test]
fn with_no_docker_engine_a_compose_test_names_the_option_that_puts_it_on_localhost() {
    let workspace = Workspace::new();
    workspace.write("e.yaml", &in_compose(""));
    let absent = format!("unix://{}", workspace.path("absent").display());
    for (variable, value) in [("DOCKER_HOST", &*absent), ("PATH", "/nowhere")] {
        let outcome = workspace.finish("run", workspace.command("run e.yaml").env(variable, value).output().unwrap());
        outcome.assert_refused(3, "no Docker engine");
        outcome.assert_refused(3, "give --localhost");
    }
    let plan = run(&in_compose("volumes: ['data:/data']"), "--dry-run --localhost").stdout;
    assert!(plan.contains("bed         localhost") && plan.contains("ignores these keys: volumes (on localhost)"));
}

#[test]
fn ports_are_published_on_loopback_unless_the_file_names_an_address() {
    let plan = plan(&in_compose("ports: ['6443:443', '80/tcp', ':81:81/UDP', '0.0.0.0:1:2/udp', '[::1]:3:4/udp']"));
    let published = "127.0.0.1:6443:443/udp, 127.0.0.1:6443:443/tcp, 127.0.0.1::80/tcp, 127.0.0.1:81:81/udp, \
                     0.0.0.0:1:2/udp, [::1]:3:4/udp\n";
    assert!(plan.contains("margay-picoquic") && plan.contains(published) && plan.contains(".py 443 CERT"));
}

#[test]
fn a_container_that_cannot_be_made_is_refused_before_anything_starts() {
    for (keys, words) in [
        ("ports: ['http']", "e.yaml:6:"),
        ("ports: ['host:1:1']", "give ports as in"),
        ("volumes: [/only]", "give a volume as in"),
        ("volumes: ['./absent:/data:ro']", "there is no /"),
        ("volumes: ['~/data:/data']", "spell the path out"),
    ] {
        run(&in_compose(keys), "").assert_refused(2, words);
    }
    let own = |keys| in_compose(keys).replace("picoquic", "lsquic");
    run(&own("command_override: [http_server]"), "").assert_refused(2, "give an `image`");
    run(&own("image: mine"), "--localhost").assert_refused(2, "give a `command_override`");
    assert!(!plan(&own("image: mine")).contains("cannot run"));
}

#[test]
fn every_name_of_panthers_resolves_and_some_need_the_users_program() {
    for name in ["picoquic", "picoquic_shadow", "aioquic", "quic_go", "quiche", "quinn"] {
        assert!(plan(&PLAIN.replace("picoquic", name)).contains("command"));
    }
    for name in ["lsquic", "mvfst", "quant"] {
        let text = PLAIN.replace("picoquic", name);
        assert!(plan(&text).contains(name));
        run(&text, "").assert_refused(2, "give yours in `command_override`");
    }
}

#[test]
fn a_tester_alone_needs_a_target_and_reads_no_ivy() {
    let text = "services: {t: {type: tester, role: tester, target: far, config: {model_file: quic_model.ivy}}}";
    run(text, "").assert_refused(2, "give --target");
    run(&text.replace("quic_model", "mine"), "").assert_refused(2, "margay reads no Ivy");
    run(&text.replace("model_file: quic_model.ivy", "properties: [flow_contrl]"), "")
        .assert_refused(2, "`flow_control`");
    run(PLAIN, "--target 127.0.0.1:9 --dry-run").assert_refused(2, "--target is for");
}

#[test]
fn every_pattern_of_every_property_has_cases() {
    let model = margay_models::Model::load(Vec::new()).unwrap();
    let cases = margay_models::Side::BOTH.map(|side| model.cases(side)).concat();
    let patterns = margay::experiment::group_names().flat_map(|name| margay::experiment::group_patterns(name).unwrap());
    let is_idle = |pattern: &&str| !cases.iter().any(|case| wildmatch::WildMatch::new(pattern).matches(&case.name));
    assert_eq!(Vec::from_iter(patterns.filter(is_idle)), [""; 0]);
}
