//! What is particular to NPY: its header, and the shapes and types that it can state.

use crate::support::{assert_refused, events, read_bytes, read_file};
use crate::writers::npy::{column_after_column, file};

const FLAGS: &str = "--sensor 9x9 --time-unit us --columns txyp";
const ROWS: [[i64; 4]; 3] = [[10, 1, 2, 1], [20, 3, 4, 0], [30, 5, 6, 1]];

fn row_after_row() -> Vec<u8> {
    ROWS.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn a_matrix_may_have_one_event_a_column() {
    for (fortran_order, data) in [("True", row_after_row()), ("False", column_after_column(&ROWS).collect())]
    {
        let bytes = file("'<i8'", fortran_order, "(4, 3)", data);
        assert_eq!(read_file("eye.npy", bytes, FLAGS).unwrap().events(), events(&ROWS));
    }
}

#[test]
fn a_field_may_have_a_title() {
    let descr = "[('t', '<u8'), ('x', '<u8'), ('y', '<u8'), (('p', 'on'), '<u8')]";
    assert_eq!(read_bytes(file(descr, "False", "(3,)", row_after_row()), FLAGS).unwrap(), events(&ROWS));
}

#[test]
fn other_fields_of_any_type_are_skipped_by_their_size() {
    let descr = "[('a', '<U2'), ('b', '<f2', (2, 3)), ('c', '<M8[us]'), ('d', '|S3'), ('', '|V2'), \
                 ('t', '<u8'), ('x', '<u8'), ('y', '<u8'), ('p', '<u8')]";
    let data: Vec<u8> = row_after_row().chunks(32).flat_map(|row| [&[0xff; 33], row].concat()).collect();
    let bytes = file(descr, "False", "(3,)", data);
    assert_eq!(read_bytes(bytes, "--sensor 9x9 --time-unit us").unwrap(), events(&ROWS));
}

#[test]
fn a_name_may_be_in_latin_1() {
    let mut bytes =
        file("[('t_?s', '<u8'), ('x', '<u8'), ('y', '<u8'), ('p', '<u8')]", "False", "(3,)", row_after_row());
    let placeholder = bytes.windows(2).position(|pair| pair == b"?s").unwrap();
    bytes[placeholder] = 0xb5;
    assert_eq!(read_bytes(bytes, "--sensor 9x9").unwrap(), events(&ROWS));
}

#[test]
fn a_narrow_time_wraps_by_itself() {
    let descr = "[('t_ms', '|u1'), ('x', '|u1'), ('y', '|u1'), ('p', '|i1')]";
    let bytes = file(descr, "False", "(2,)", [250, 1, 2, 1, 4, 3, 4, 0xff]);
    assert_eq!(read_bytes(bytes, "--sensor 9x9").unwrap(), events(&[[250_000, 1, 2, 1], [260_000, 3, 4, 0]]));
}

#[test]
fn an_array_that_cannot_be_events_is_named() {
    let nested = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for (descr, fortran_order, shape, cause) in [
        ("'<i8'", "False", "(12,)", "shape [12]"),
        ("'<i8'", "False", "(2, 6)", "it has 6 columns"),
        ("'<i8'", "False", "(2, 4)", "more data follows the 2 events"),
        ("'<i8'", "False", "(9, 4)", "it has 3 of the 9 events"),
        ("'<i8'", "False", "(1000000000000, 4)", "the limit is 100000000"),
        ("'<i8'", "True", "(1000000000000, 4)", "cut short"),
        ("'<i8'", "False", "(3, 1000000000000)", "its rows have 1000000000000 values"),
        ("'<i8'", "False", "(9223372036854775807, 4)", "impossibly large"),
        ("'<c8'", "False", "(3, 4)", "`t` is not an integer or a float"),
        ("'|O'", "False", "(3, 4)", "pickled"),
        (&nested, "False", "(3, 4)", "nested too deeply"),
    ] {
        let bytes = file(descr, fortran_order, shape, row_after_row());
        assert_refused(read_file("eye.npy", bytes, FLAGS), &["eye.npy", cause]);
    }
    assert_refused(read_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", ""), &["claims 4294967295 bytes"]);
}
