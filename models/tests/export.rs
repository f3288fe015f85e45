//! The exports, judged by the evaluator, by compilers and by a model checker.

mod export {
    mod agreement;
    mod contents;
    mod driver;
    mod kani;
    mod logic;
    mod tla;
    mod trace;
    mod workbench;
}
