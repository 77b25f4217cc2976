//! Checks on real data, which is not in the repository. `docs/data.md` says how to run them.

use std::path::PathBuf;

use approx::assert_abs_diff_eq;
use oculograd::data::events::{EventDataset, FrameSettings, Sequence, Split};
use oculograd::data::eyes::{Encoding, EyeDataset, LabelKind};

use crate::support::{density, size};

fn folder(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("OCULOGRAD_DATA").expect("set OCULOGRAD_DATA to the data folder"))
        .join(name)
}

#[test]
#[ignore = "needs real data in OCULOGRAD_DATA"]
fn recording_7_4_of_3et_plus_has_the_known_frames() {
    let set = EventDataset::open(folder("3etplus"), &Default::default()).unwrap();
    assert_eq!(set.split, Split::Lists);
    let labelled = set.val.iter().find(|labelled| labelled.recording().name() == "7_4").unwrap();
    let sequence = Sequence::labelled(labelled, &FrameSettings::default(), None).unwrap();
    assert_eq!(sequence.steps(), 230);
    assert_abs_diff_eq!(density(&sequence), 0.049, epsilon = 0.001);
}

#[test]
#[ignore = "needs real data in OCULOGRAD_DATA"]
fn both_image_sets_open_and_survive_the_encoding() {
    for (name, counts, image_size, kind) in [
        ("lids", (144, 33), size(160, 120), LabelKind::FourClasses),
        ("pupils", (650, 200), size(136, 136), LabelKind::PupilOnly),
    ] {
        let set = EyeDataset::open(folder(name)).unwrap();
        assert_eq!(((set.train.len(), set.val.len()), set.kind), (counts, kind));
        let encoding = Encoding::new(64, kind).unwrap();
        let mut total = 0.0;
        for sample in &set.val {
            let masks = sample.masks();
            let decoded = encoding.decode(&encoding.target(sample.image(), &masks), image_size, 0.5).unwrap();
            total += decoded.pupil.jaccard(&masks.pupil).unwrap();
        }
        let jaccard = total / set.val.len() as f64;
        assert!(jaccard > 0.85, "{name}: {jaccard}");
    }
}
