//! HDF5 with Blosc and other filters that are plug-ins. `tools/fixtures/blosc.py` writes the file.

use oculograd::Rng;

use crate::mutation::mutated;
use crate::support::{assert_refused, events, read_file};

const FILE: &[u8] = include_bytes!("plug_ins.h5");
const READABLE: [&str; 6] = ["blosclz", "lz4_bits", "zlib", "zstd", "zstd_alone", "matrix"];

fn flags(stream: &str) -> String {
    format!("--sensor 346x260 --time-unit us --columns txyp --stream {stream}")
}

#[test]
fn every_codec_and_shuffle_gives_the_events() {
    let expected = events(&Vec::from_iter((0..1500).map(|n| [7 * n, n * n % 97, n / 9, n / 3 % 2])));
    for stream in READABLE {
        assert!(read_file("eye.h5", FILE, &flags(stream)).expect(stream).events() == expected, "{stream}");
    }
    assert_refused(read_file("eye.h5", FILE, &flags("bzip2")), &["eye.h5", "compressed with bzip2"]);
}

#[test]
fn a_mutated_frame_is_read_or_refused() {
    // Where Blosc's frames start: their two versions, and after the flags and the element's size, the chunk's size.
    let is_frame = |at: &usize| matches!(FILE[*at..], [2, 1, _, size, 0, high, 0, 0, ..] if high == 4 * size || high == 12 * size);
    let frames = Vec::from_iter((0..FILE.len() - 200).filter(is_frame));
    assert!(frames.len() > 20);
    let mut rng = Rng::new(0);
    let mut refused = 0;
    for &start in frames.iter().cycle().take(300) {
        let mut bytes = FILE.to_vec();
        let part = &mut bytes[start..start + rng.integer(24..=200)];
        let changed = mutated(part, &mut rng);
        part.iter_mut().zip(changed).for_each(|(byte, new)| *byte = new);
        for result in READABLE.map(|stream| read_file("eye.h5", &bytes, &flags(stream))) {
            if result.is_err() {
                assert_refused(result, &["eye.h5"]);
                refused += 1;
            }
        }
    }
    assert!(refused > 50, "{refused}");
}
