use std::sync::Arc;
use std::time::Duration;

use margay_models::generate::{Generator, Walk};
use margay_models::run::Monitor;
use margay_models::tree::{Pattern, RuleId};
use margay_models::{Model, Side, Source, examples};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Uses every part of the language, with a space between any two tokens.
const WHOLE: &str = r#"module toy :: layer ;
const LIMIT = 1 << 4 ; enum Level { low , high } type Id = varint step 4 ; code BAD = 1 ..= 3 generic ;
action hello ( n : u8 ) ; fn odd ( n : u64 ) -> bool { let rest = n % 2 ; rest == 1 }
event packet { given level : Level = high , token : bytes [ u8 ] = random ( 8 ) }
event frame within packet { size : u16 = 1 , kind : u2 }
event data : frame tag 0x08 { fin : flag , id : Id , key : bytes [ 2 ] , const kind = 1 , let end = id + size }
event ping : frame ;
machine m {
state { sizes : map < ( Side , Id ) , u32 > , seen : set < bytes > , spans : ranges , top : u64 = 2 }
invariant small ( side : Side ) { sizes . sum ( side ) <= 0xffffffffff }
property grows { old ( top ) <= top }
/// Doc.
obligation slow ( side : Side ) within 10 should cites "9000:1#2" ;
on packet ( from , p ) {
/// Doc.
rule again { require p . token not in seen || p . token == x"00" else must drop or close BAD }
seen . insert ( p . token ) ; excuse drop ; }
on frame ( from , f ) { if f is ping { meet slow ( from ) ; } else { steer f . size > 0 ; } }
on data ( from , f ) { let key = ( from , f . id ) ;
/// Doc.
rule far { require ! odd ( f . id ) => f . end - 1 < LIMIT * 3 && spans . count ( 0 , f . id ) < 9 else should close BAD }
sizes [ key ] = f . size ; spans . insert ( f . id , f . end ) ; top = max ( top , if f . fin { f . end } else { 0 } ) ;
owe slow ( other ( from ) ) ; } }
reach frame { size : 2 } by { hello ( 1 ) ; }
scenario s { let n = m . top ; while n < 2 { send ping ; } need me == client else "no" ; pause 1 until true ;
walk 3 of data | ping ; break m . far by { send data { id : n } ; } twin { send ping ; } }
example x { client data ; trips m . slow ; holds m . far : server data { id : 4 } ; }
"#;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn tokens() -> Vec<&'static str> {
    WHOLE.split_inclusive([' ', '\n']).collect()
}

/// Loads the text. A mistake must point into it, and a model must survive being used.
fn exercise(text: &str) {
    let model = match Model::load(vec![Source::new("fuzz.vsm", text)]) {
        Ok(model) => Arc::new(model),
        Err(mistake) => return assert!(mistake.file.text.get(mistake.range).is_some() && !mistake.hint.is_empty()),
    };
    let _ = (examples::run(&model), model.cases(Side::Client));
    let Ok(mut monitor) = Monitor::new(model.clone(), None) else { return };
    let (kinds, mut walk): (Vec<_>, _) = (model.concrete_events().collect(), Walk::new(0));
    let mut generator = Generator { monitor: &mut monitor, from: Side::Client, locals: &[] };
    for _ in 0..3 {
        if let Some(event) = generator.wander(&mut walk, &kinds) {
            let _ = generator.monitor.observe(&event, Duration::ZERO);
        }
    }
    for rule in (0..model.rules.len()).map(RuleId) {
        for (event, _) in model.checks_of(rule) {
            let _ = generator.breaking(rule, &Pattern { event, pins: Vec::new() });
        }
    }
}

#[test]
fn the_model_that_is_mutated_is_sound_to_begin_with() {
    let model = Model::load(vec![Source::new("whole.vsm", WHOLE)]).unwrap_or_else(|mistake| panic!("{mistake}"));
    examples::run(&Arc::new(model)).unwrap();
}

#[test]
fn a_model_cut_off_anywhere_never_panics_the_loader() {
    let tokens = tokens();
    (2..tokens.len()).for_each(|count| exercise(&tokens[..count].concat()));
}

#[test]
fn an_extreme_number_anywhere_never_panics_the_engine() {
    let numbers = tokens().into_iter().enumerate().filter(|(_, token)| token.starts_with(|c: char| c.is_ascii_digit()));
    for (index, _) in numbers {
        for extreme in ["0 ", "65535 ", "0xffffffffffffffff "] {
            let mut tokens = tokens();
            tokens[index] = extreme;
            exercise(&tokens.concat());
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn arbitrary_text_never_panics_the_loader(characters: Vec<char>) {
        exercise(&format!("module toy; {}", String::from_iter(characters)));
    }

    #[test]
    fn a_mutated_model_never_panics_the_engine(
        edits in prop::collection::vec((any::<Index>(), select(tokens()), 0..3), 1..3),
    ) {
        let mut tokens = tokens();
        for (place, token, edit) in edits {
            // The first two name the protocol, without which the whole QUIC model would load too.
            let place = 2 + place.index(tokens.len() - 2);
            match edit {
                0 => tokens[place] = token,
                1 => tokens.insert(place, token),
                _ => drop(tokens.remove(place)),
            }
        }
        exercise(&tokens.concat());
    }
}
