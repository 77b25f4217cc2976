//! The `module!` macro.

/// Declares a struct and makes it a [`Module`](crate::nn::Module). Every field is a part of it, so none can be
/// forgotten.
///
/// | Field | Its keys start with |
/// |---|---|
/// | `hidden: Linear` | `hidden.` |
/// | `out as "fc.2": Linear` | `fc.2.` |
/// | `inner as "": Linear` | Nothing of its own. |
/// | `config as _: Config` | It has none, and need not be a module. Numbers and `bool`s need no mark. |
///
/// A part may be a layer, a [`Param`](crate::nn::Param), or an `Option`, `Vec`, array, `Box` or `Arc` of parts.
///
/// ```
/// use oculograd::nn::{Linear, Module};
///
/// oculograd::module! {
///     struct Head {
///         hidden: Linear,
///         out as "fc.2": Linear,
///         temperature: f64,
///     }
/// }
///
/// let rng = &mut oculograd::Rng::new(0);
/// let head = Head { hidden: Linear::new(8, 4, rng)?, out: Linear::without_bias(4, 2, rng)?, temperature: 1.0 };
/// let keys: Vec<_> = head.state().into_iter().map(|(key, _)| key).collect();
/// assert_eq!(keys, ["hidden.weight", "hidden.bias", "fc.2.weight"]);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[macro_export]
macro_rules! module {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $Name:ident $(<$($Part:ident),+>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident $(as $key:tt)?: $Type:ty),* $(,)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $Name $(<$($Part),+>)? {
            $($(#[$field_attribute])* $field_visibility $field: $Type,)*
        }

        impl $(<$($Part: $crate::nn::Module),+>)? $crate::nn::Module for $Name $(<$($Part),+>)? {
            fn visit(&self, _visitor: &mut $crate::nn::Visitor) {
                $($crate::module!(@visit _visitor, self.$field, $field $($key)?);)*
            }
        }
    };
    (@visit $visitor:ident, $part:expr, $field:ident _) => {};
    (@visit $visitor:ident, $part:expr, $field:ident $key:literal) => {
        $visitor.part($key, &$part)
    };
    (@visit $visitor:ident, $part:expr, $field:ident) => {
        $visitor.part(stringify!($field).trim_start_matches("r#"), &$part)
    };
}
