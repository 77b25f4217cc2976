//! The two eye-tracking systems, built on nothing but the library's public API.

pub mod cyclegan;
pub mod mambapupil;
