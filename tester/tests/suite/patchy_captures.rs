//! What a capture does to packets accuses nobody, and does not hide the faults that it can prove.

use margay::results::Verdict;
use margay_models::Side;
use margay_shims::capture::KeyLog;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::command::Workspace;
use crate::recorded::{self, RAW, Recorded, accusations};

/// Drops, repeats, moves and truncates records, singly and in bursts.
fn disturb(clean: &Recorded, seed: u64) -> Recorded {
    let (mut random, mut patchy) = (StdRng::seed_from_u64(seed), clean.clone());
    let datagrams = &mut patchy.datagrams;
    for _ in 0..1 << random.random_range(0..5) {
        // Half of it falls on the handshake, which most depends on.
        let Some(last) = datagrams.len().checked_sub(1) else { break };
        let reach = if random.random() { last } else { last.min(10) };
        let at = random.random_range(0..=reach);
        let end = last.min(at + (1 << random.random_range(0..5)) - 1);
        let later = last.min(end + 1);
        match random.random_range(0..8) {
            0 | 1 => drop(datagrams.remove(at)),
            2 => drop(datagrams.drain(at..=end)),
            3 => datagrams.insert(later, datagrams[at].clone()),
            4 => datagrams[at..=later].rotate_left(1),
            5 => datagrams[at..=later].rotate_right(1),
            // Two taps, one for each direction, whose clocks differ.
            6 => {
                let first = datagrams[at].source;
                datagrams[at..=later].sort_by_key(|datagram| datagram.source == first);
            }
            _ => datagrams[at].cut = random.random_range(0..=datagrams[at].payload.len()),
        }
    }
    patchy
}

/// Returns how often a rule seemed broken, and was not held against anyone.
fn assert_nobody_is_accused(name: &str, clean: &Recorded, sides: &[Side], seeds: u64) -> usize {
    // A fault that the clean capture leaves unproved may be proved by a part of it.
    let known = clean.check().cases.into_iter().filter(|case| case.verdict != Verdict::Pass);
    let known = Vec::from_iter(known.map(|case| case.id));
    let count = |seed| {
        let results = disturb(clean, seed).check();
        let new = results.findings.iter().find(|found| sides.contains(&found.side) && !known.contains(&found.cases[0]));
        assert!(new.is_none(), "{name}, seed {seed}: {new:#?}");
        assert!(results.notes.iter().all(|note| !note.contains("model")), "{name}, seed {seed}: {:?}", results.notes);
        results.count(Verdict::Skipped)
    };
    (0..seeds).map(count).sum()
}

/// The traces of the cases, by name, as a third party would have recorded them.
fn traces(options: &str) -> Vec<(String, Recorded)> {
    let workspace = Workspace::new();
    let outcome = workspace.run(&format!("test --keep-traces {options}"));
    let files =
        outcome.results().cases.iter().filter_map(|case| Some((&case.id, case.evidence.first()?.pcapng.as_ref()?)));
    let read = |file| Recorded::read(&std::fs::read(workspace.path("margay-out").join(file)).unwrap());
    files.map(|(name, file)| (name.clone(), read(file))).collect()
}

#[test]
fn dropping_repeating_and_reordering_the_packets_of_real_stacks_accuses_nobody() {
    let mut withheld = 0;
    for name in recorded::names() {
        let clean = Recorded::named(&name);
        assert_eq!(clean.check().count(Verdict::Fail), 0, "{name}");
        withheld += assert_nobody_is_accused(&name, &clean, &Side::BOTH, 300);
    }
    assert!(withheld > 1000, "only {withheld} breaches were feigned");
}

#[test]
fn damage_anywhere_in_the_file_accuses_nobody() {
    let (checker, mut random, mut judged) = (recorded::checker(), StdRng::seed_from_u64(1), 0);
    for name in recorded::names() {
        let clean = Recorded::named(&name);
        for file in [clean.pcap(RAW, &[]), clean.pcapng(0)].iter().cycle().take(100) {
            let (mut damaged, mut keys) = (file.clone(), KeyLog::default());
            keys.read(clean.key_log.as_bytes()).unwrap();
            // Most of a file is ciphertext, and its start is not.
            for reach in [100, 3000, file.len(), file.len()].into_iter().skip(random.random_range(0..4)) {
                damaged[random.random_range(0..reach)] = random.random();
            }
            let Ok(checked) = checker.check(&damaged[..], &mut keys) else { continue };
            assert_eq!(checked.results.count(Verdict::Fail), 0, "{name}: {:#?}", checked.results.findings);
            judged += usize::from(checked.results.packets > 20);
        }
    }
    assert!(judged > 400, "{judged}");
}

#[test]
fn disturbing_the_packets_accuses_nobody_where_limits_paths_and_keys_change() {
    let traces = traces("--filter walk --filter frame.flow --filter migration --filter key_update --filter retirement");
    let clean = traces.iter().filter(|(_, trace)| trace.check().count(Verdict::Fail) == 0);
    // margay itself acts on packets that it pretends to have lost, which no real client does.
    let withheld =
        Vec::from_iter(clean.map(|(name, trace)| assert_nobody_is_accused(name, trace, &[Side::Server], 20)));
    assert!(withheld.len() > 20 && withheld.iter().sum::<usize>() > 500, "{withheld:?}");
}

#[test]
fn a_fault_that_depends_on_earlier_packets_stands_only_while_none_is_missing() {
    for (rule, case) in [("frame.flow.past_stream_limit", ".stream.bidi"), ("frame.final_size.data_past_end", "")] {
        let (_, whole) = traces(&format!("--filter {rule}{case}")).remove(0);
        let fault = (rule.to_owned(), Side::Client, Verdict::Fail);
        assert!(accusations(&whole.check()).contains(&fault), "{rule}");

        // Without the server's answer, it may as well have raised a limit in a packet that was missed.
        let mut cut = whole.clone();
        let observed = whole.check().findings.into_iter().find(|found| found.rule == rule).unwrap().observed;
        let frame: usize = observed.split(" in frame ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
        cut.datagrams.truncate(frame);
        let verdict = cut.check().cases.into_iter().find(|case| case.id == format!("{rule}.client")).unwrap().verdict;
        assert_eq!(verdict, if rule.contains("limit") { Verdict::Skipped } else { Verdict::Fail }, "{rule}");
    }
}

#[test]
fn a_retry_with_a_bad_tag_is_a_fault_only_if_the_client_dropped_it_too() {
    let fault = ("protection.integrity.retry_tag".to_owned(), Side::Server, Verdict::Fail);
    let mut damaged = Recorded::named("ngtcp2-haproxy");
    *damaged.datagrams[1].payload.last_mut().unwrap() ^= 1;
    assert!(!accusations(&damaged.check()).contains(&fault));
    let (_, sent_so) = traces("--client --filter integrity.retry_tag").remove(0);
    assert!(accusations(&sent_so.check()).contains(&fault));
}

#[test]
fn a_fault_that_one_packet_shows_stands_whatever_is_missing() {
    let (_, whole) = traces("--filter frame.handshake_done.from_client").remove(0);
    let fault = ("frame.handshake_done.from_client".to_owned(), Side::Client, Verdict::Fail);
    let server = whole.datagrams[0].destination;
    let mut patchy = whole.clone();
    patchy.datagrams.retain(|datagram| datagram.source != server || datagram.payload[0] & 0x80 != 0);
    let results = patchy.check();
    assert!(accusations(&results).contains(&fault) && results.notes[0].contains("missing"));
}
