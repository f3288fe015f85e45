//! Proofs through z3.
