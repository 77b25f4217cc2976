//! The learning rates of a run, and what its checkpoint keeps of them.

use std::ops::ControlFlow;

use oculograd::Result;
use oculograd::optim::{CosineWarmRestarts, LinearDecay, RateSchedule, StepDecay};
use oculograd::train::{Existing, Length, Plan, Run, RunOptions, Schedule, StoredSettings};

use crate::support::Desk;
use crate::toy::Toy;

const PEAK: f64 = 0.01;
const STEPS: u64 = 20;
const DECAY: StepDecay = StepDecay { start: PEAK, factor: 0.5, period: 4.0 };

/// An epoch has three steps, and the log a row for each step.
fn plan() -> Plan {
    Plan { schedule: Schedule::Cosine, ..Plan::new(Length::Steps(STEPS), 4, PEAK) }
}

fn cosine(first_period: f64, floor: f64) -> CosineWarmRestarts {
    CosineWarmRestarts { peak: PEAK, floor, first_period, growth: 2 }
}

fn rates_of(rate: impl Fn(f64) -> f64) -> Vec<f64> {
    (0..STEPS).map(|step| rate(step as f64)).collect()
}

/// Trains or resumes up to `last_step`, and gives the rate of every step so far.
fn train(plan: Plan, schedule: Option<&dyn RateSchedule>, desk: &Desk, last_step: u64) -> Result<Vec<f64>> {
    let mut toy = Toy::new();
    let options = RunOptions { existing: Existing::Resume, schedule, ..Default::default() };
    let mut run = Run::with_options(&mut toy, &plan, &desk.path(""), options)?;
    run.train(&mut |history| {
        if history.step == last_step { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(run.history().rows.iter().map(|row| row.learning_rate).collect())
}

fn assert_refused(outcome: Result<Vec<f64>>, phrase: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(phrase), "{message}");
}

#[test]
fn the_built_in_schedules_keep_their_released_rates() -> Result<()> {
    let floor = PEAK * 5e-4;
    assert_eq!(train(plan(), None, &Desk::empty(), STEPS)?, rates_of(|step| cosine(20.0, floor).rate(step)));
    let restarts = Plan { schedule: Schedule::WarmRestarts { epochs: 2 }, ..plan() };
    assert_eq!(
        train(restarts, None, &Desk::empty(), STEPS)?,
        rates_of(|step| cosine(2.0, floor).rate(step / 3.0))
    );
    Ok(())
}

#[test]
fn a_warm_up_and_a_minimum_rate_are_stored_and_compared() -> Result<()> {
    let desk = Desk::empty();
    let plan = Plan { warmup: Some(Length::Epochs(2)), min_rate_ratio: 0.25, ..plan() };
    train(plan, None, &desk, 3)?;
    assert_refused(train(Plan { warmup: None, ..plan }, None, &desk, STEPS), "schedule_warmup_steps was 6");
    assert_refused(
        train(Plan { min_rate_ratio: 0.0, ..plan }, None, &desk, STEPS),
        "min_rate_ratio was 0.25",
    );

    let stored = StoredSettings::read(desk.path(Run::CHECKPOINT))?.plan()?;
    let expected = cosine(14.0, PEAK / 4.0).with_warmup(6.0);
    assert_eq!(train(stored, None, &desk, STEPS)?, rates_of(|step| expected.rate(step)));
    Ok(())
}

#[test]
fn a_custom_schedule_resumes_only_with_the_same_rates() -> Result<()> {
    let desk = Desk::empty();
    let plan = Plan { warmup: Some(Length::Steps(2)), ..plan() };
    train(plan, Some(&DECAY), &desk, 7)?;
    assert_refused(train(plan, None, &desk, STEPS), "schedule_custom was");
    // This one starts and ends at the same rates.
    assert_refused(
        train(plan, Some(&StepDecay { period: 3.5, ..DECAY }), &desk, STEPS),
        "schedule_custom was",
    );

    let expected = DECAY.with_warmup(2.0);
    assert_eq!(train(plan, Some(&DECAY), &desk, STEPS)?, rates_of(|step| expected.rate(step)));
    Ok(())
}

#[test]
fn impossible_rates_are_refused_before_the_first_step() {
    let desk = Desk::empty();
    let below_zero = LinearDecay { start: PEAK, end: -PEAK, length: 10.0 };
    assert_refused(train(plan(), Some(&below_zero), &desk, STEPS), "for step 6");
    let long_warmup = Plan { warmup: Some(Length::Steps(STEPS + 1)), ..plan() };
    assert_refused(train(long_warmup, None, &desk, STEPS), "longer than the run");
    assert_refused(train(Plan { min_rate_ratio: f64::NAN, ..plan() }, None, &desk, STEPS), "must be 0 to 1");
    assert!(!desk.path(Run::CHECKPOINT).exists());
}
