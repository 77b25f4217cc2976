//! What is particular to EVT 2.1, DAT, AEDAT 2.0, AERDAT, NPZ and faery's files, and clock offsets.

use hdf5_pure::FileBuilder;
use oculograd::data::events::Sensor;

use crate::support::{assert_refused, events, read_bytes, read_file};
use crate::writers::{evt, npz, words};

const ROWS: [[i64; 4]; 2] = [[100, 3, 4, 1], [250, 345, 200, 0]];
const SIZE_UNIT: &str = "--sensor 346x260 --time-unit us";

#[test]
fn evt21_has_vectors_in_either_byte_order() {
    let words = [0x8000_0002 << 32, (1 << 28 | 5 << 22 | 32 << 11 | 9) << 32 | 0x8000_0001u64];
    for (header, turn) in [
        ("% format EVT21;height=260;width=346\n% end\n", 0),
        ("% format EVT21;endianness=legacy;height=260;width=346\n% end\n", 32),
        ("% evt 2.1\n% system_ID 49\n% end\n", 32),
        ("% endianness little\n% evt 2.1\n% system_ID 49\n% end\n", 0),
    ] {
        let bytes = header.bytes().chain(words.iter().flat_map(|word| word.rotate_left(turn).to_le_bytes()));
        assert_eq!(
            read_bytes(Vec::from_iter(bytes), "").unwrap(),
            events(&[[133, 32, 9, 1], [133, 63, 9, 1]])
        );
    }
}

#[test]
fn dat_has_two_versions_and_a_clock_that_wraps() {
    let expected = events(&[[(1 << 32) - 5, 300, 200, 1], [(1 << 32) + 5, 1, 2, 0]]);
    for (version, bits) in [("Version 1", [9, 8]), ("Version 2", [14, 14])] {
        let header = words::DAT_HEADER.replace("Version 2", version);
        assert_eq!(read_bytes(words::dat(&header, bits, &expected), "").unwrap(), expected);
    }
    let triggers = [words::DAT_HEADER.as_bytes(), &[0x0e, 8]].concat();
    assert_refused(read_bytes(triggers, ""), &["holds triggers"]);
    assert_eq!(read_file("eye.dat", "t,x,y,p\n100,3,4,1\n", SIZE_UNIT).unwrap().events(), events(&ROWS[..1]));
}

#[test]
fn aedat2_goes_by_its_chip_and_skips_frames_and_triggers() {
    let expected = events(&ROWS);
    let [first, second] = [0, 1].map(|number| words::davis_record(&expected[number]));
    let records = [first, [1 << 31 | 77, 110], [1 << 10, 120], second];
    assert_eq!(read_bytes(words::aedat2(words::DAVIS_HEADER, records), "").unwrap(), expected);
    let no_chip = words::aedat2("#!AER-DAT2.0\r\n", records);
    assert_refused(read_bytes(&no_chip, ""), &["--sensor"]);
    assert_eq!(read_bytes(&no_chip, "--sensor 346x260").unwrap(), expected);

    let of_chip =
        |chip| words::aedat2(&format!("#!AER-DAT2.0\r\n# AEChip: a.b.{chip}\r\n"), [[5 << 8 | 7 << 1, 9]]);
    assert_eq!(read_bytes(of_chip("DVS128"), "").unwrap(), events(&[[9, 120, 122, 1]]));
    assert_refused(read_bytes(of_chip("CochleaAMS1c"), ""), &["AEDAT 2.0", "CochleaAMS1c"]);
}

#[test]
fn aerdat_is_from_the_smallest_usual_sensor_that_holds_its_events() {
    let read = |x, flags| read_file("a.aerdat", words::aerdat(&events(&[[1, x, 4, 1]])), flags);
    for (x, flags, sensor) in [(345, "", "346x260"), (346, "", "640x480"), (9, "--sensor 240x180", "240x180")]
    {
        assert_eq!(read(x, flags).unwrap().sensor().to_string(), sensor);
    }
    assert_refused(read(1280, ""), &["--sensor"]);
}

#[test]
fn npz_may_state_its_sensor_and_must_match_its_checksums() {
    let sides = [("width", npz::integers("()", [346])), ("height", npz::integers("()", [260]))];
    let mut bytes = npz::archive(&[&npz::columns(&ROWS)[..], &sides].concat(), false);
    let recording = read_file("eye.npz", &bytes, "--time-unit us").unwrap();
    assert_eq!(
        (recording.events(), recording.sensor()),
        (&events(&ROWS)[..], Sensor { width: 346, height: 260 })
    );

    let time = bytes.windows(8).position(|window| window == 250i64.to_le_bytes()).unwrap();
    bytes[time] += 1;
    assert_refused(read_file("eye.npz", &bytes, "--time-unit us"), &["checksum"]);
    assert_refused(read_file("eye.npz", npz::archive(&sides, true), ""), &["\"width\"", "--stream"]);
}

#[test]
fn a_stated_offset_is_added_to_every_time() {
    let expected = events(&ROWS.map(|[t, x, y, p]| [t + 57_922_807_588, x, y, p]));
    let mut file = FileBuilder::new();
    file.create_dataset("t_offset").with_i64_data(&[57_922_807_588]).with_shape(&[]);
    let mut group = file.create_group("events");
    for (index, name) in ["t", "x", "y", "p"].into_iter().enumerate() {
        // As in v2e's files, an unsigned polarity may hold -1.
        let value = |row: [i64; 4]| if name == "p" { 2 * row[3] - 1 } else { row[index] } as u32;
        group.create_dataset(name).with_u32_data(&ROWS.map(value));
    }
    file.add_group(group.finish());
    let offset = ("t_offset", npz::integers("()", [57_922_807_588]));
    let with_t0 = |header: &str| format!("% t0 57922807588\n{header}");
    for bytes in [
        file.finish().unwrap(),
        npz::archive(&[npz::columns(&ROWS), vec![offset]].concat(), true),
        words::dat(&with_t0(words::DAT_HEADER), [14, 14], &events(&ROWS)),
        evt::evt3(&with_t0(evt::EVT3_HEADER), &evt::evt3_words(&events(&ROWS))),
    ] {
        assert_eq!(read_file("eye", bytes, SIZE_UNIT).unwrap().events(), expected);
    }
}
