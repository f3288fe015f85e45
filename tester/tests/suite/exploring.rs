//! `margay explore` finds what needs a history.

use margay::results::Verdict;

use crate::command::{Workspace, margay};
use crate::fake;

#[test]
fn a_fault_that_needs_steps_from_two_walks_is_found_shrunk_and_replayed() {
    let frame_encoding_error = 0x07;
    let address = fake::start(move |turn| match *turn.memory {
        0 if turn.is("short_packet") && turn.field("generation") > 0 => *turn.memory = 1,
        1 if turn.is("reset_stream") => *turn.memory = 2,
        2 if turn.is("max_data") => turn.close(frame_encoding_error),
        _ => {}
    });
    let (workspace, walks) = (Workspace::new(), "--filter walk.streams --filter walk.keys_and_datagrams");
    let is_planted =
        |finding: &&margay::results::Finding| finding.observed.contains("closed with FRAME_ENCODING_ERROR");
    assert!(workspace.run(&format!("test {address} {walks}")).results().findings.iter().find(is_planted).is_none());

    let outcome = workspace.run(&format!("explore {address} --time 3s --jobs 16 {walks}"));
    let finding = outcome.results().findings.iter().find(is_planted).expect("the fault was missed");
    assert_eq!((outcome.status, finding.verdict), (1, Verdict::Fail));
    let file = format!("margay-out/{}", finding.counterexample.as_ref().unwrap());
    let saved = workspace.read(&file);
    assert_eq!(
        ["reset_stream", "max_data"].map(|frame| saved.matches(&format!("send {frame}")).count()),
        [1, 1],
        "{saved}"
    );
    assert!(
        workspace.run(&format!("replay {file} {address}")).results().findings.iter().any(|found| is_planted(&found))
    );
}

#[test]
fn a_sound_server_passes_many_walks_and_each_is_counted() {
    let workspace = Workspace::new();
    workspace.write("pings.vsm", "scenario pings { handshake; walk 5 of ping | padding; }");
    let outcome = workspace.run("explore --time 1s --model pings.vsm --filter pings");
    let [case] = &outcome.results().cases[..] else { panic!("there is one opening") };
    assert!(case.tries > 1 && outcome.results().connections >= case.tries as u64 && case.reason.contains(" pass"));
}

#[test]
fn a_bad_time_or_filter_is_refused() {
    margay("explore --filter handshake.probe").assert_refused(2, "no walk matches");
    for time in ["soon", "0s", "5"] {
        let outcome = margay(&format!("explore --time {time}"));
        assert!(outcome.status == 2 && outcome.stderr.contains("--time"), "{time}");
    }
}
