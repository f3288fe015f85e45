use std::sync::Arc;

use margay_models::generate::Generator;
use margay_models::run::Monitor;
use margay_models::tree::StepKind;
use margay_models::{Model, Side, Source, examples};

#[test]
fn the_manuals_first_model_does_what_the_manual_says() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/language.md")).unwrap();
    let text = manual.split("```").nth(1).unwrap().trim_start_matches("rust");
    let model = Arc::new(Model::load(vec![Source::new("language.md", text)]).unwrap());
    examples::run(&model).unwrap();

    let [case] = &model.cases(Side::Client)[..] else { panic!("expected one case") };
    assert_eq!(case.name, "transfer.flow.past_limit");
    let StepKind::Break { rule, pattern } = &case.steps[1].kind else { panic!("expected a break") };
    let monitor = &mut Monitor::new(model.clone(), None).unwrap();
    let found = Generator { monitor, from: Side::Client, locals: &[] }.breaking(*rule, pattern).unwrap().unwrap();
    assert_eq!([found.outside.fields.to_vec(), found.inside.unwrap().fields.to_vec()], [[100, 1], [99, 1]]);
}
