//! `margay run`, on localhost.

use margay::experiment::Standing;
use margay::results::Verdict;
use serde_json::{Value, json};

use crate::command::{BINARY, Embedded, Workspace};
use crate::ran::*;

#[test]
fn the_examples_that_need_no_outside_program_pass() {
    for name in ["first", "client", "minip", "pair"] {
        let ran = example(name);
        assert_eq!((name, ran.status), (name, 0));
        assert!(ran.results(0).packets > 0 && ran.folder(0).join("../comparison.html").exists());
    }
}

#[test]
#[ignore = "needs picoquic"]
fn panthers_shortest_file_tests_picoquic() {
    let results = example("picoquic").results(0);
    assert_eq!((results.implementation.as_deref(), results.cases.len()), (Some("picoquic"), 3));
    assert!(results.tested_anything());
}

#[test]
#[ignore = "needs nginx and ngtcp2"]
fn the_matrix_example_tests_three_servers_on_two_links() {
    let ran = example("matrix");
    assert!((0..6).all(|test| ran.results(test).tested_anything()));
    assert!([1, 3, 5].into_iter().all(|far| ran.results(far).timings.round_trip_ms.is_none_or(|time| time >= 18.0)));
    assert!(text(&ran.folder(0).join("../comparison.md")).contains("nginx / far"));
}

#[test]
#[ignore = "needs strace and valgrind"]
fn the_tools_example_collects_what_each_tool_wrote() {
    let ran = example("tools");
    assert_eq!(ran.standings(), [Standing::Passed; 2]);
    assert!(ran.records(0, "server", "strace").contains("recvfrom("));
    assert!(ran.records(1, "server", "memcheck").contains("ERROR SUMMARY"));
}

#[test]
#[ignore = "needs valgrind and gperftools"]
fn helgrind_and_the_profilers_leave_their_output() {
    let (mut file, tools) = (pair(quinn(), quinn()), ["helgrind", "gperf_cpu", "gperf_heap"]);
    file["execution_environment"] = Value::from_iter(tools.map(|tool| json!({"type": tool})));
    let ran = run(&file);
    assert_eq!(ran.standings(), [Standing::Passed; 3]);
    assert!((0..3).all(|test| !ran.records(test, "client", tools[test]).is_empty()));
}

#[test]
#[ignore = "needs gdb"]
fn gdb_prints_a_backtrace_and_the_crash_is_still_a_crash() {
    let mut file = pair(quinn(), json!({"command_override": ["sh", "-c", "kill -SEGV $$", "{{url}}"]}));
    file["execution_environment"] = json!({"type": "gdb"});
    let ran = run(&file);
    assert!(ran.status == 1 && ran.results(0).findings[0].observed.contains("SIGSEGV"));
    assert!(ran.records(0, "client", "log").contains("\n#0 "));
}

#[test]
fn a_faulty_minip_client_is_caught() {
    for (variant, rule) in [("flaky", "format.datagram.no_timestamp"), ("fail", "exchange.roles.pong_from_client")] {
        let ran = run(&minip(variant, "client"));
        assert_eq!((ran.status, &ran.summary.tests[0].findings[..]), (1, &[rule.to_owned()][..]));
    }
}

#[test]
fn arguments_and_variables_reach_the_program_byte_for_byte() {
    let mut file = with_awkward_texts("got");
    let step = ["sh", "-c", "printf '%s\\0' \"$@\" >step", "sh"].into_iter().chain(AWKWARD);
    file["steps"] = json!({"pre_commands": [Value::from_iter(step)]});
    let (ran, once) = (run(&file), awkward_bytes());
    assert_eq!((ran.status, ran.workspace.read("got"), ran.workspace.read("step")), (0, once.repeat(2), once));
}

#[test]
fn a_pair_of_minip_has_each_fault_laid_on_the_side_that_has_it() {
    let side = |variant| json!({"implementation": {"name": format!("ping_pong:{variant}")}});
    let tests = [["functional", "functional"], ["fail", "functional"], ["functional", "flaky"]];
    let ran = run(&json!({"tests": tests.map(|[server, client]| pair(side(server), side(client)))}));
    assert_eq!(ran.standings(), [Standing::Passed, Standing::Failed, Standing::Failed]);
    assert_eq!(ran.results(0).packets, 40);
    assert_eq!(ran.summary.tests[1].findings, ["exchange.roles.ping_from_server.server"]);
    assert_eq!(ran.summary.tests[2].findings, ["format.datagram.no_timestamp.client"]);
}

#[test]
fn the_values_of_variables_are_in_no_report_and_no_plan() {
    let mut file = minip("fail", "server");
    file["services"]["iut"]["environment"] = json!({"TOKEN": "hush-hush"});
    let ran = run(&file);
    let plan = ran.workspace.run("run e.yaml --dry-run").stdout;
    assert!(ran.status == 1 && plan.contains("TOKEN") && !plan.contains("hush"));
    assert!(files_below(&ran.workspace.path("margay-out")).iter().all(|file| !text(file).contains("hush")));
}

#[test]
fn no_name_leads_outside_the_folder_of_its_test() {
    let services = &minip("functional", "server")["services"];
    let ran = run(&json!({"name": "../../up", "services": {"../../../x": services["iut"], "t": services["tester"]}}));
    assert_eq!(ran.summary.tests[0].folder, "1-up");
    assert!(ran.folder(0).join("logs/x/1.log").exists());
}

#[test]
fn iterations_take_the_next_seeds_and_fast_fail_stops_at_the_first_failure() {
    let mut tests = ["functional", "fail", "functional"].map(|variant| minip(variant, "server"));
    tests[0]["iterations"] = 2.into();
    let ran = run_with(&json!({"fast_fail": {"enabled": true}, "tests": tests}), "--seed 7");
    assert_eq!(ran.standings(), [Standing::Passed, Standing::Passed, Standing::Failed, Standing::NotRun]);
    assert_eq!((ran.status, ran.results(0).seed, ran.results(1).seed), (1, 7, 8));
}

#[test]
fn steps_run_around_a_test_that_does_not_wait_out_its_wait() {
    let mut file = minip("functional", "server");
    file["steps"] =
        json!([{"command": "echo a >>order"}, {"wait": "10days"}, {"command": "ls margay-out/*/*/logs >>order"}]);
    let ran = run(&file);
    assert_eq!((ran.status, ran.workspace.read("order").as_str()), (0, "a\niut\n"));
}

#[test]
fn a_failed_step_or_an_unchecked_assertion_is_no_pass() {
    let mut tests = [(); 3].map(|()| minip("functional", "server"));
    tests[0]["steps"] = json!({"pre_commands": ["false"]});
    tests[1]["steps"] = json!({"post_commands": ["false"]});
    tests[2]["assertions"] = json!([{"type": "service_responsive", "service": "iut", "expected_status": 200}]);
    let ran = run(&json!({"tests": tests}));
    assert_eq!(
        (ran.status, ran.standings()),
        (3, vec![Standing::Untested, Standing::Incomplete, Standing::Incomplete])
    );
}

#[test]
fn a_case_of_the_users_model_that_outlasts_the_timeout_is_not_tested() {
    let (workspace, mut file) = (Workspace::new(), minip("functional", "server"));
    workspace.write("slow.vsm", "module minip; scenario own.slow { pause 9000; }");
    file["services"]["tester"] =
        json!({"type": "tester", "config": {"model_file": "slow.vsm", "properties": ["own"], "timeout": 0.2}});
    workspace.write("e.yaml", &file.to_string());
    let ran = Ran::of(workspace, "e.yaml");
    assert_eq!((ran.status, ran.results(0).case("own.slow").unwrap().verdict), (3, Verdict::Inconclusive));
    assert!(ran.results(0).notes[0].contains("time limit of 200ms"));
}

#[test]
fn a_tester_alone_walks_as_deep_as_it_is_told_on_the_server_of_target() {
    let server = Embedded::start("quinn 127.0.0.1:0");
    let frames = [1, 300].map(|depth| {
        let tester = json!({"role": "tester", "implementation": {"test": "walk.acknowledgments"}, "config": {"test_depth": depth}});
        let results = run_with(&json!({"services": {"t": tester}}), &format!("--target {}", server.address)).results(0);
        assert_eq!(results.target, server.address);
        results.frames
    });
    assert!(frames[1] > frames[0] + 200, "{frames:?}");
}

#[test]
fn a_signal_stops_the_run_and_keeps_what_is_done() {
    let mut tests = [(); 3].map(|()| minip("functional", "server"));
    tests[1]["services"]["iut"]["command_override"] = json!(["sh", "-c", "kill -INT $PPID; sleep 600", "{{port}}"]);
    let ran = run(&json!({"tests": tests}));
    assert_eq!(ran.standings(), [Standing::Passed, Standing::Interrupted, Standing::NotRun]);
    assert!(ran.status == 130 && ran.results(0).tested_anything());
}

#[test]
fn a_pair_passes_only_with_a_client_that_connects_and_succeeds_and_with_keys() {
    let without_keys = |rest: &[&str]| json!({"command_override": ([&["env", "-u", "SSLKEYLOGFILE", BINARY, "embedded"], rest].concat())});
    let keyless_server = without_keys(&["quinn", "{{host}}:{{port}}", "--cert={{cert}}", "--key={{key}}"]);
    let distrustful =
        json!({"command_override": ["sh", "-c", "\"$0\" embedded quinn-client {{url}} --ca /dev/null; true", BINARY]});
    let failing =
        json!({"command_override": ["sh", "-c", "\"$0\" embedded quinn-client {{url}} --ca {{ca}}; false", BINARY]});
    for (server, client, why) in [
        (quinn(), json!({"command_override": ["true", "{{url}}"]}), "without making a connection"),
        (quinn(), failing, "exit status: 1"),
        (quinn(), distrustful, "no completed handshake"),
        (keyless_server, without_keys(&["quinn-client", "{{url}}", "--ca={{ca}}"]), "SSLKEYLOGFILE"),
    ] {
        let ran = run(&pair(server, client));
        let exchange = ran.results(0).case("experiment.exchange").unwrap().clone();
        assert_eq!((ran.status, exchange.verdict), (3, Verdict::Inconclusive));
        assert!(exchange.reason.contains(why), "{}", exchange.reason);
    }
}

#[test]
fn a_reset_for_an_id_that_expired_meanwhile_is_no_answer_to_a_stimulus() {
    let ran = run(&json!({
        "network_environment": {"type": "shadow_ns", "network": {"latency": 15}},
        "services": {
            "server": {"implementation": {"name": "quinn:rotate"}},
            "tester": {"type": "tester", "implementation": {"test": "reset_receipt.unused_token"}},
        },
    }));
    assert!(
        ran.results(0).packets > 0 && ran.summary.tests[0].findings.iter().all(|rule| !rule.contains("not_in_use"))
    );
}
