//! A stand-in for the part of Kani's library that exports use. It tries random values, and proves nothing.

use std::cell::Cell;
use std::panic::{catch_unwind, resume_unwind};

pub use kani_macros::{ensures, proof_for_contract, requires, unwind};

/// How many runs of a harness must meet the preconditions, and how many may be tried to find them.
const RUNS: usize = 300;
const TRIES: usize = 500_000;

thread_local!(static SEED: Cell<u64> = const { Cell::new(1) });
// A harness with many values seldom meets its preconditions if any of them may be huge.
thread_local!(static ALL_SMALL: Cell<bool> = const { Cell::new(false) });

struct Unmet;

pub fn explore(harness: fn()) {
    let met = (0..TRIES).inspect(|run| ALL_SMALL.set(run % 2 == 1)).filter(|_| match catch_unwind(harness) {
        Ok(()) => true,
        Err(cause) if cause.is::<Unmet>() => false,
        Err(cause) => resume_unwind(cause),
    });
    assert_eq!(met.take(RUNS).count(), RUNS, "the preconditions are hardly ever met");
}

pub fn require(condition: bool) {
    if !condition {
        resume_unwind(Box::new(Unmet));
    }
}

pub fn ensure<T>(result: T, condition: impl Fn(&T) -> bool) -> T {
    // A postcondition may choose values of its own.
    assert!((0..8).all(|_| condition(&result)), "a postcondition does not hold");
    result
}

pub trait Arbitrary: Sized {
    fn any() -> Self;
}

pub fn any<T: Arbitrary>() -> T {
    T::any()
}

fn random() -> u64 {
    SEED.set(SEED.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    SEED.get() >> 33
}

impl Arbitrary for u64 {
    /// Mostly small, so that keys meet and preconditions hold; now and then the largest of some width.
    fn any() -> u64 {
        if random() % 32 == 0 && !ALL_SMALL.get() { u64::MAX >> (random() % 5) } else { random() % 4 }
    }
}

impl Arbitrary for usize {
    fn any() -> usize {
        random() as usize
    }
}

impl Arbitrary for bool {
    fn any() -> bool {
        random() % 2 == 0
    }
}

impl Arbitrary for () {
    fn any() {}
}

impl<A: Arbitrary, B: Arbitrary> Arbitrary for (A, B) {
    fn any() -> Self {
        (any(), any())
    }
}

impl<T: Arbitrary> Arbitrary for Option<T> {
    fn any() -> Self {
        bool::any().then(any)
    }
}
