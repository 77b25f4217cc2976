//! What the models' files say of themselves, and which files load.

use oculograd::models::cyclegan::Segmenter;
use oculograd::models::mambapupil::{Tracker, TrackerConfig, TrackingRecipe};
use oculograd::nn::Weights;
use oculograd::{Device, Rng};

use crate::support::Desk;

fn tracker_file(config: TrackerConfig) -> Weights {
    Tracker::new(config, Device::Cpu, &mut Rng::new(3)).unwrap().model_file().unwrap()
}

#[test]
fn published_keys_without_metadata_load_as_the_papers_model() {
    let desk = Desk::empty();
    let original = tracker_file(TrackerConfig::default());
    for prefix in ["", "module."] {
        let keyed = original.tensors.iter().map(|(key, tensor)| (format!("{prefix}{key}"), tensor.clone()));
        let mut published: Weights = keyed.collect();
        published.metadata.insert("format".into(), "pt".into());
        published.write(desk.path("published")).unwrap();

        let loaded = Tracker::load(desk.path("published"), Device::Cpu).unwrap().model_file().unwrap();
        let values = |weights: &Weights| weights.tensors["fc.2.weight"].to_vec::<f32>().unwrap();
        assert_eq!((values(&loaded), &loaded.metadata), (values(&original), &original.metadata));
    }
}

#[test]
fn files_that_do_not_fit_are_named_with_the_reason() {
    let desk = Desk::empty();
    let original = tracker_file(TrackingRecipe::small().tracker);
    let path = desk.path("odd.safetensors");
    let huge = original.metadata["oculograd.content"].replace(r#""hidden":"#, r#""hidden":9999999"#);
    for (key, value, reason) in [
        ("oculograd.version", "2", "version 2"),
        ("oculograd.kind", "training checkpoint", "this is a training checkpoint, not a MambaPupil model"),
        ("oculograd.content", "{", "damaged metadata"),
        ("oculograd.content", &huge, "the hidden size must be 1 to 512"),
    ] {
        let mut changed = original.clone();
        changed.metadata.insert(key.into(), value.into());
        changed.write(&path).unwrap();
        let message = Tracker::load(&path, Device::Cpu).unwrap_err().to_string();
        assert!(message.contains("odd.safetensors") && message.contains(reason), "{message}");
    }
    original.write(&path).unwrap();
    let message = Segmenter::load(&path, Device::Cpu).unwrap_err().to_string();
    assert!(message.contains("this is a MambaPupil model, not a CycleGAN segmenter"), "{message}");
}
