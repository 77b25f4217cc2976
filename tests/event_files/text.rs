//! Events in text, as people and programs save it.

use std::io;

use oculograd::data::events::ColumnOrder;

use crate::support::{assert_refused, events, read_bytes, read_stream};

const SIZE: &str = "--sensor 640x480";
const SIZE_UNIT: &str = "--sensor 640x480 --time-unit us";
const TXYP: &str = "--sensor 640x480 --time-unit us --columns txyp";

#[test]
fn every_ordinary_form_gives_the_same_events() {
    for (text, flags) in [
        ("1500,20,30,1\n2250,639,0,0", TXYP),
        ("\u{feff}T,X,Y,P\r\n1500,20,30,1\r\n2250,639,0,-1\r\n", SIZE_UNIT),
        (
            "Left eye, take 2\r\r\"t\",\"x\",\"y\",\"p\",,\r,,,,,\r1500,20,30,1,,\r\r2250,639,0,0,,\r",
            SIZE_UNIT,
        ),
        ("2024\nt,x,y,p\nus,px,px,\n1500,20,30,1\n2250,639,0,0\n", SIZE_UNIT),
        ("12 March 2024 left\nt x y p\n1500 20 30 1\n2250 639 0 0\n", SIZE_UNIT),
        ("Time (ms);x;y;Polarity\n1,500;20;30;TRUE\n2,250;639;0;FALSE\n", SIZE),
        (",x,y,on,timestamp_ns\n0,20,30,on,1500000\n1,639,0,off,2250000\n", SIZE),
        ("# t_s x y p\n1.5e-03 2.0e+01 3.0e+01 1.0e+00\n# later\n2.25e-03 6.39e+02 0.0 0.0\n", SIZE),
        ("640 480\n0.0015\t20\t30\t1\n0.00225\t639\t0\t0\n", "--time-unit s --columns t,x,y,p"),
        ("%geometry:640,480\n20,30,1,1500\n639,0,0,2250\n", "--time-unit us --columns xypt"),
        ("(7, 1500, 20, 30, 1)\n(8, 2250, 639, 0, 0)\n", "--sensor 640x480 --time-unit us --columns _txyp"),
    ] {
        assert_eq!(
            read_bytes(text, flags).expect(text),
            events(&[[1500, 20, 30, 1], [2250, 639, 0, 0]]),
            "{text:?}"
        );
    }
}

#[test]
fn times_since_1970_keep_their_microseconds() {
    for text in ["t_ns,x,y,p\n1700000000123457000,1,2,1", "t_s,x,y,p\n1700000000.123457,1,2,1"] {
        assert_eq!(read_bytes(text, SIZE).unwrap()[0].t, 1_700_000_000_123_457);
    }
}

#[test]
fn a_counter_wraps_only_if_its_width_is_given() {
    let times = |text: &str, flag: &str| {
        let events = read_bytes(text.replace(' ', ",1,1,1\n"), &format!("{TXYP} {flag}"));
        events.map(|events| Vec::from_iter(events.iter().map(|event| event.t)))
    };
    assert_eq!(times("250 3 200 1 ", "--time-bits 8").unwrap(), [250, 259, 456, 513]);
    assert_eq!(times("1023 1 1023 2 ", "--time-bits 10").unwrap(), [1023, 1025, 1025, 1026]);
    assert_refused(times("65000 3 ", ""), &["from 65000 to 3 us", "--time-bits"]);
    assert_refused(times(&"0 100 200 ".repeat(9), ""), &["time runs backward", "out of order"]);
    assert_refused(times("1000000 900000 ", "--time-bits 20"), &["time runs backward"]);
    assert_refused(times("300000 100000 ", "--time-bits 8"), &["time runs backward"]);
    assert_refused(times("1 ", "--time-bits 64"), &["1 to 63"]);
}

#[test]
fn a_bad_row_is_named_by_its_line_even_if_it_is_the_first() {
    for (row, cause) in [
        ("5,2o,30,1", "x is `2o`"),
        ("5,#N/A,#N/A,1", "x is `#N/A`"),
        ("5,,,1", "x is ``"),
        ("5,20,30,(1)", "p is `(1)`"),
        ("5 20 30 (1)", "p is `(1)`"),
        ("5,20,30", "expected the 4 values t,x,y,p but found 3"),
        ("5,20,30,1,1", "found 5"),
        ("5,20.5,30,1", "x = 20.5"),
        ("nan,20,30,1", "not a number"),
        ("1.63395E+15,20,30,1", "spreadsheet"),
        ("1,500\t20\t30\t1", "thousands"),
        ("1.500;20;30;1", "thousands"),
    ] {
        assert_refused(read_bytes(format!("{row}\n9,1,1,1\n"), TXYP), &["input, line 1:", cause]);
        assert_refused(read_bytes(format!("t,x,y,p\n{row}\n9,1,1,1\n"), TXYP), &["input, line 2:", cause]);
        assert_refused(read_bytes(format!("1,1,1,1\r\n\r\n{row}\r\n"), TXYP), &["input, line 3:", cause]);
    }
    assert_refused(read_bytes("t,x,y,p\n640,480\n9,1,1,1\n", TXYP), &["line 2:", "found 2"]);
}

#[test]
fn polarity_keeps_to_one_convention() {
    assert_refused(read_bytes("1,1,1,0\n2,1,1,-1\n", TXYP), &["line 2", "polarity -1"]);
}

#[test]
fn a_header_and_the_columns_must_agree() {
    assert_refused(
        read_bytes("x,y,p,t\n1,1,1,1\n", TXYP),
        &["--columns is t,x,y,p, but the file states x,y,p,t"],
    );
    assert_refused(read_bytes("when,col,row,sign\n1,1,1,1\n", SIZE_UNIT), &["--columns"]);
    for order in ["txy", "txypp", "t,x,y,p,z"] {
        assert_refused(order.parse::<ColumnOrder>(), &["once each"]);
    }
}

#[test]
fn text_without_events_is_refused_even_if_it_never_ends() {
    assert_refused(read_bytes("t,x,y,p\n", TXYP), &["no events"]);
    assert_refused(read_stream(io::repeat(b'7'), TXYP), &["line 1", "limit of 65536 bytes"]);
    assert_refused(read_stream(io::repeat(b'\n'), TXYP), &["1000 lines"]);
}
