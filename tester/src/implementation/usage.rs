//! The CPU time and the memory that an implementation takes.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use procfs::process::Process;
use serde::{Deserialize, Serialize};

/// Over all the starts of a program. Each is absent until it has been measured.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Option<Duration>,
    /// Of the start that took the most: the peak resident sizes of its processes, added up, in bytes.
    pub peak_memory: Option<u64>,
}

/// Measures one start, and adds it to the total.
pub(super) struct Meter {
    total: Rc<Cell<Usage>>,
    /// The CPU time that has been added so far.
    counted: Duration,
}

impl Meter {
    pub fn new(total: Rc<Cell<Usage>>) -> Meter {
        Meter { total, counted: Duration::ZERO }
    }

    /// Reads the process and all its living descendants. The kernel reports none of those once they are orphans.
    pub fn sample(&mut self, root: u32) {
        let (mut waiting, mut cpu, mut memory) = (vec![root], Duration::ZERO, None);
        while let Some(id) = waiting.pop() {
            let Ok(process) = Process::new(id as i32) else { continue };
            let own = clock_getcpuclockid(Pid::from_raw(id as i32)).and_then(|clock| clock.now());
            let reaped_ticks = process.stat().map_or(0, |stat| stat.cutime + stat.cstime);
            cpu += own.map_or(Duration::ZERO, Duration::from);
            cpu += Duration::from_millis(reaped_ticks as u64 * 1000 / procfs::ticks_per_second());
            if let Some(kibibytes) = process.status().ok().and_then(|status| status.vmhwm) {
                *memory.get_or_insert(0) += kibibytes << 10;
            }
            let threads = process.tasks().into_iter().flatten().flatten();
            waiting.extend(threads.flat_map(|thread| thread.children().unwrap_or_default()));
        }
        self.count(cpu, memory);
    }

    /// Runs what may reap the program, which is when the kernel hands over its last CPU time.
    pub fn reaping<T>(&mut self, reap: impl FnOnce() -> T) -> T {
        let (before, result) = (reaped_cpu(), reap());
        self.count(reaped_cpu().saturating_sub(before), None);
        result
    }

    /// Each reading is of the whole start so far, and none is too high, so the highest is the best.
    pub fn count(&mut self, cpu: Duration, memory: Option<u64>) {
        let more = cpu.saturating_sub(self.counted);
        self.counted += more;
        self.total.update(|total| Usage {
            cpu: Some(total.cpu.unwrap_or_default() + more),
            peak_memory: total.peak_memory.max(memory),
        });
    }
}

fn reaped_cpu() -> Duration {
    let microseconds = getrusage(UsageWho::RUSAGE_CHILDREN)
        .map_or(0, |usage| usage.user_time().num_microseconds() + usage.system_time().num_microseconds());
    Duration::from_micros(microseconds as u64)
}
