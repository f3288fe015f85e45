//! `margay mutate`.

use margay::mutate::results::{Coverage, Mutation};
use margay::results::Verdict;
use margay_shims::Shim;

use crate::command::{Outcome, ROOT, Workspace, margay};
use crate::fake;

fn mutation(outcome: &Outcome) -> &Mutation {
    outcome.results().mutation.as_ref().unwrap()
}

fn coverage(outcome: &Outcome) -> &Coverage {
    mutation(outcome).coverage.as_ref().unwrap()
}

/// Runs on MiniP, with its rules and scenarios on exchanges edited.
fn on_minip(command: &str, edit: impl Fn(String) -> String) -> (Outcome, Workspace) {
    let workspace = Workspace::new();
    workspace.write("edited.vsm", &edit(std::fs::read_to_string(format!("{ROOT}/models/minip/exchange.vsm")).unwrap()));
    (workspace.run(&format!("mutate {command} --iut ping_pong --model edited.vsm")), workspace)
}

/// Leaves out the declaration that starts so.
fn without(text: &str, start: &str) -> String {
    let (before, rest) = text.split_once(start).unwrap();
    before.to_owned() + rest.split_once("\n}\n").unwrap().1
}

#[test]
fn removing_a_scenario_makes_its_rule_vacuous() {
    let is_vacuous = |edit: fn(String) -> String| {
        let (outcome, _) =
            on_minip("vacuity --filter roles --filter probe", |text| edit(text) + "scenario roles.other { pause 1; }");
        mutation(&outcome)
            .vacuity
            .as_ref()
            .unwrap()
            .vacuous
            .iter()
            .any(|found| found.rule == "exchange.roles.pong_from_client")
    };
    assert!(!is_vacuous(|text| text));
    assert!(is_vacuous(|text| without(&text, "scenario roles.pong_from_client")));
}

#[test]
fn a_repeated_answer_survives_once_its_rule_is_gone() {
    let survives = |edit: fn(String) -> String| {
        let (outcome, _) = on_minip("coverage --filter probe", edit);
        coverage(&outcome).survivors.iter().any(|mutant| mutant.site == "pong" && mutant.how.starts_with("repeated"))
    };
    assert!(!survives(|text| text));
    let weakened =
        |text: String| text.replace("require waiting() }", "require true }").replace("pongs = pongs + 1;", "");
    assert!(survives(weakened));
}

#[test]
fn one_report_has_all_three_and_shows_a_reason_as_text() {
    let reason = "/// Any <b>data</b> will do.\nliberty data { change pong.data; }";
    let (outcome, workspace) = on_minip("all --filter probe --claim delay=400 --tries 4", |text| text + reason);
    let page = workspace.read("margay-out/report.html");
    for title in ["Mutation coverage", "Vacuity", "Fault tolerance"] {
        assert!(page.contains(&format!("<h2>{title}</h2>")) && outcome.stdout.contains(title));
    }
    assert!(page.contains("Any &lt;b&gt;data") && !page.contains("<b>data"));
    let all = coverage(&outcome).all;
    assert!(all.legal > 0 && all.caught > 0 && all.survived == coverage(&outcome).survivors.len());
    assert_eq!((outcome.status, outcome.verdicts()["mutate.coverage"]), (0, Verdict::Warn));
    assert!(outcome.stdout.contains("the model is loose for these claims: it is satisfied under delay 800 ms"));
}

#[test]
fn a_missing_close_and_a_wrong_code_and_a_limit_off_by_one_are_caught_live() {
    let outcome = margay("mutate coverage --filter frame.streams.past_limit.stream --traces 1");
    let coverage = coverage(&outcome);
    assert_eq!(Vec::from_iter(coverage.by_rule.keys()), ["frame.streams.past_limit"]);
    for site in ["answer", "answer.code", "initial_max_streams_bidi.value"] {
        assert!(coverage.by_site[site].caught > 0, "{site}");
    }
}

#[test]
fn tolerance_tells_a_server_that_retransmits_from_one_that_does_not() {
    let claim = |retransmits: bool| {
        let retransmitting = 1;
        let address = fake::start(move |turn| {
            if !retransmits {
                turn.endpoint.act("stop", &[retransmitting]).unwrap();
            }
        });
        margay(&format!("mutate tolerance {address} --claim burst=1  --family reorder --tries 16"))
    };
    let [sound, lossy] = std::thread::scope(|scope| {
        [true, false].map(|retransmits| scope.spawn(move || claim(retransmits))).map(|run| run.join().unwrap())
    });
    assert_eq!((sound.status, sound.verdicts()["mutate.claim.burst"]), (0, Verdict::Pass));
    assert_eq!((lossy.status, lossy.verdicts()["mutate.claim.burst"]), (1, Verdict::Fail));
    let certified = mutation(&sound).tolerance.as_ref().unwrap().claims[0].clone();
    assert!(certified.seeds.len() == 16 && certified.struck > 0);
}

#[test]
fn a_bad_claim_or_an_option_that_does_not_apply_is_refused() {
    margay("mutate tolerance --claim loss=5 --claim loss=9").assert_refused(2, "loss is claimed twice");
    margay("mutate vacuity --expect known.txt").assert_refused(2, "--expect does not apply");
    for (claim, words) in [("los=5", "the families are loss, burst"), ("loss=101", "from 1 to 100")] {
        let outcome = margay(&format!("mutate tolerance --claim {claim}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(words));
    }
}
