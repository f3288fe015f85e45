//! The model language, tried on small models of a toy protocol.

mod language {
    mod cases;
    mod dependence;
    mod diagnostics;
    mod examples;
    mod expressions;
    mod files;
    mod generator;
    mod limits;
    mod long_runs;
    mod manual;
    mod monitor;
    mod mutation;
    mod robustness;
    mod toy;
    mod verified;
}
