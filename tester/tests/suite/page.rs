//! The pages, in a real browser.

use margay::results::Verdict::{Fail, Pass, Skipped, Warn};
use margay::results::{Attachment, Finding, Throughput};
use serde_json::json;

use crate::browser::Browser;
use crate::command::Workspace;
use crate::comparing::save_run;
use crate::made_up::{finding, results, save};

const PHONE: u32 = 360;
const DESKTOP: u32 = 1280;
const REASON: &str = "</q><script>document.title='forged'</script><img src=x>\x1b[2J";

fn open(width: u32) -> (Workspace, Browser) {
    let cases = [("frame.ack", Pass), ("frame.done", Fail), ("packet.ack", Skipped), ("packet.size", Warn)];
    let long = "a_word_that_cannot_be_broken_".repeat(10);
    let mut done =
        Finding { close_reason: Some(REASON.into()), observed: long, ..finding("frame.done", Fail, &["frame.done"]) };
    let path = "evidence/javascript:a #1?.log";
    done.evidence.log = Some(path.into());
    let mut run = results(&cases, [Finding { known: true, ..finding("packet.size", Warn, &["packet.size"]) }, done]);
    run.attachments.push(Attachment { path: path.into(), bytes: b"log".into() });
    run.exercised.requirements.insert("9000:19.20#2".into());
    run.timings.throughput = Some(Throughput { bytes: 1_000_000, seconds: 0.5 });

    let workspace = Workspace::new();
    save(&workspace.path(""), run, &[]);
    let browser = Browser::open(&workspace.path("report.html"), width);
    (workspace, browser)
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_shows_findings_then_coverage_cases_and_timings_at_any_width() {
    for width in [PHONE, DESKTOP] {
        let (_workspace, mut browser) = open(width);
        let headings = browser.texts("h2");
        assert!(
            headings
                .iter()
                .map(|text| text.split(' ').next().unwrap())
                .eq(["Findings", "Coverage", "Cases", "Timings"])
        );
        assert_eq!(browser.texts(".finding summary code"), ["frame.done", "packet.size"]);
        assert_eq!(browser.texts(".marked.right"), ["4.1 client: 1-RTT 3 HANDSHAKE_DONE breaks the rule"]);
        assert_eq!(browser.texts("q"), [REASON.replace('\x1b', "\\u{1b}")]);
        assert_eq!(browser.texts(".figures dd"), ["16.0 Mbit/s over 1000 kB"]);

        browser.evaluate("document.querySelector('button').click()");
        assert_eq!(browser.texts("figure").len(), 2);
        browser.evaluate("document.querySelectorAll('.rfc summary').forEach(summary => summary.click())");
        assert_eq!(browser.texts("tr:has(a[href$='rfc9000#section-19.20'])"), ["§19.20 1 1"]);
        browser.assert_sound();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_cases_can_be_filtered_by_text_and_by_verdict() {
    let (_workspace, mut browser) = open(DESKTOP);
    assert_eq!(browser.texts(".cases code"), ["frame.done", "packet.size", "packet.ack", "frame.ack"]);
    browser.type_in("input", "ACK .ack");
    assert_eq!(browser.texts(".cases code, output"), ["2 of 4", "packet.ack", "frame.ack"]);
    browser.type_in("select", "s");
    assert_eq!(browser.texts(".cases code, output"), ["1 of 4", "packet.ack"]);
    browser.assert_sound();
}

#[test]
#[ignore = "needs Chromium"]
fn the_reports_links_lead_to_its_files_and_no_other_script_may_run() {
    let (_workspace, mut browser) = open(DESKTOP);
    let links = browser.evaluate("Array.from(document.links, a => a.href).filter(href => !href.includes('#'))");
    let files = links.as_array().unwrap().iter().map(|link| url::Url::parse(link.as_str().unwrap()).unwrap());
    assert_eq!(Vec::from_iter(files.map(|file| file.to_file_path().unwrap().is_file())), [true; 3]);

    let inject = "document.body.append(Object.assign(document.createElement('script'), {text: 'self.ran = 1'}))";
    assert_eq!(browser.evaluate(&format!("{inject}; 'ran' in self")), false);
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_is_light_or_dark_as_the_reader_prefers() {
    let (_workspace, mut browser) = open(PHONE);
    let is_light = ["light", "dark"].map(|scheme| {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", features);
        browser.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128")
    });
    assert_eq!(is_light, [true, false]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_matrix_fits_a_phone_and_can_be_filtered() {
    let workspace = Workspace::new();
    for (name, verdict) in [("first", Pass), ("second", Warn), ("third", Skipped)] {
        save_run(&workspace, name, name, &[("frame.ack", Pass), ("frame.done", verdict)]);
    }
    workspace.run("report first second third --out .");
    let mut browser = Browser::open(&workspace.path("comparison.html"), PHONE);
    browser.type_in("select", "s");
    assert_eq!(browser.texts("tr[data-kind]"), ["frame.done PASS WARN SKIPPED"]);
    browser.assert_sound();
}
