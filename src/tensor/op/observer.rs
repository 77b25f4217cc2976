//! Watching the ops that a thread applies.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::Attribute;
use crate::tensor::Tensor;
use crate::tensor::modes::Modes;

thread_local! {
    /// The innermost is last.
    static OBSERVERS: RefCell<Vec<Rc<RefCell<dyn Observer>>>> = const { RefCell::new(Vec::new()) };
}

/// What [`observe`] tells about each op. Ops that an observer calls itself are not observed.
pub trait Observer {
    /// The op is about to run.
    fn before(&mut self, _call: &OpCall) {}

    /// The op has given `results`. After an op that failed, this is not called.
    fn after(&mut self, call: &OpCall, results: &[Tensor]);
}

/// One application of an op.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpCall<'a> {
    /// That of its method, such as `conv2d`. A shorthand has the name of what it stands for: `square` is `pow`,
    /// `t` is `transpose`, `zeros` is `full`, and `sum_over` is `sum`.
    pub name: &'static str,
    /// Its settings, such as `stride`. A backward pass has none.
    pub attributes: Vec<(&'static str, Attribute)>,
    /// Which part of a step this is.
    pub phase: Phase,
    /// Its operands, or in a backward pass the gradients of its results.
    pub inputs: &'a [&'a Tensor],
    /// The backward pass through an op that is written in others comes in parts. They share this number with
    /// its forward call, and with no other backward call.
    pub id: u64,
}

impl OpCall<'_> {
    /// The attribute with this name.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }
}

/// A part of a training step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// An op as it was called.
    Forward,
    /// Its gradient rule, or the summing of gradients.
    Backward,
    /// A change of parameters in place, as by an optimizer. It has no results.
    Update,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Runs `work`, tells `observer` of each op that it applies on this thread, and gives the observer back.
///
/// An op is seen once, with or without gradients, and the ops that it is written in are not seen. A
/// [`CapturedStep`](crate::nn::CapturedStep) runs eagerly meanwhile.
///
/// ```
/// use oculograd::{DType, Observer, OpCall, Tensor, observe};
///
/// struct Listing(Vec<String>);
///
/// impl Observer for Listing {
///     fn after(&mut self, call: &OpCall, results: &[Tensor]) {
///         self.0.push(format!("{} {:?} gives {:?}", call.name, call.attribute("axis"), results[0].shape()));
///     }
/// }
///
/// let x = Tensor::ones(&[2, 3], DType::F32)?;
/// let (y, Listing(lines)) = observe(Listing(Vec::new()), || x.gelu_tanh()?.argmax(1, false));
/// assert_eq!(lines, ["gelu_tanh None gives [2, 3]", "argmax Some(Int(1)) gives [2]"]);
/// # y?;
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn observe<O: Observer + 'static, T>(observer: O, work: impl FnOnce() -> T) -> (T, O) {
    /// Removes the observer even in a panic.
    struct Registration;
    impl Drop for Registration {
        fn drop(&mut self) {
            OBSERVERS.with_borrow_mut(Vec::pop);
        }
    }
    let observer = Rc::new(RefCell::new(observer));
    OBSERVERS.with_borrow_mut(|observers| observers.push(observer.clone()));
    let registration = Registration;
    let result = Modes { is_observed: true, ..Modes::current() }.isolated_scope(work);
    drop(registration);
    let observer = Rc::into_inner(observer).expect("the list held the only other handle");
    (result, observer.into_inner())
}

pub(super) fn before(call: &OpCall) {
    tell_each(&|observer| observer.before(call));
}

pub(super) fn after(call: &OpCall, results: &[Tensor]) {
    tell_each(&|observer| observer.after(call, results));
}

fn tell_each(tell: &dyn Fn(&mut dyn Observer)) {
    let observers = OBSERVERS.with_borrow(Vec::clone);
    Modes { is_observed: false, detects_nan: false, ..Modes::current() }.scope(|| {
        // An observer is busy if it has itself called `observe`, which is where this op comes from.
        for mut observer in observers.iter().filter_map(|observer| observer.try_borrow_mut().ok()) {
            tell(&mut *observer);
        }
    });
}
