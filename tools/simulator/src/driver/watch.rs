//! Collects a thread's [`Activity`] while a test watches it.

use std::collections::BTreeMap;

use super::{Driver, device};
use crate::machine::Traffic;
use crate::ptx::{Program, is_in_loop};
use crate::report::{Access, Activity, Launch, Mode};

#[derive(Default)]
pub struct Watch {
    mode: Mode,
    activity: Activity,
    /// By kernel and instruction. Two modules may have kernels of one name, so the line is part of the key.
    accesses: BTreeMap<(String, u32, usize), Access>,
}

impl Driver {
    /// Returns false if the thread is being watched already.
    pub fn start_watching(&mut self, mode: Mode) -> bool {
        let watch = &mut self.caller().watch;
        let is_free = watch.is_none();
        watch.get_or_insert(Watch { mode, ..Watch::default() });
        is_free
    }

    pub fn stop_watching(&mut self) -> Activity {
        let watch = self.caller().watch.take().unwrap_or_default();
        Activity { accesses: watch.accesses.into_values().collect(), ..watch.activity }
    }

    pub(super) fn mode(&mut self) -> Mode {
        if device().is_ok_and(|device| device.is_dry) {
            return Mode::DryRun { budget: 0 };
        }
        self.caller().watch.as_ref().map_or(Mode::Observe, |watch| watch.mode)
    }

    pub(super) fn dry_run_budget(&mut self) -> Option<u64> {
        if let Mode::DryRun { budget } = self.mode() { Some(budget) } else { None }
    }

    pub(super) fn count(&mut self, counter: fn(&mut Activity) -> &mut u64) {
        self.add(1, counter);
    }

    pub(super) fn add(&mut self, amount: usize, counter: fn(&mut Activity) -> &mut u64) {
        if let Some(watch) = &mut self.caller().watch {
            *counter(&mut watch.activity) += amount as u64;
        }
    }

    pub(super) fn log_launch(&mut self, launch: &Launch, program: &Program, traffic: &[Traffic]) {
        let Some(watch) = &mut self.caller().watch else { return };
        watch.activity.launches.push(launch.clone());
        for (at, traffic) in traffic.iter().enumerate().filter(|(_, traffic)| traffic.executions() > 0) {
            let (kernel, (line, opcode)) = (launch.kernel.clone(), program.origins[at].clone());
            let access = watch.accesses.entry((kernel.clone(), line, at)).or_insert_with(|| Access {
                kernel,
                line,
                opcode,
                in_loop: is_in_loop(program, at),
                traffic: Traffic::default(),
            });
            access.traffic.add(traffic);
        }
    }
}
