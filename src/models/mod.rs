//! The two eye-tracking systems, built on nothing but the library's public API.

pub mod cyclegan;
pub mod demo;
mod fingerprint;
mod limits;
pub mod mambapupil;
mod provenance;
mod scoring;
