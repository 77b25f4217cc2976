//! Label files as people save them.

use std::fs::{self, File};

use oculograd::data::events::{Label, Sensor};
use oculograd::{Result, Rng};

use crate::mutation::mutated;
use crate::support::assert_refused;

fn read(contents: impl AsRef<[u8]>) -> Result<Vec<Label>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("label.txt");
    fs::write(&path, contents).unwrap();
    Label::read_all(path, Sensor::THREE_ET)
}

#[test]
fn every_ordinary_form_gives_the_same_labels() {
    let expected = [Label { x: 475.0, y: 218.0, closed: false }, Label { x: 12.5, y: -3.0, closed: true }];
    for text in [
        "(475, 218, 0)\n(12.5, -3, 1)\n",
        "\u{feff}(475, 218, 0)\r\n(12.5, -3, 1)",
        "475 218 0\r12.5   -3 1\r",
        "\n4.75e2,218.0,0.0,,\n,,\n\n12.5,-3,1.0,,\n\n",
        "\"(475, 218, 0)\"\n\"(12.5, -3, 1)\"\n",
        "[475,\t218,\tFalse]\n[12.5,\t-3,\tTRUE]\n",
        "Session 7\nx;y;closed\n475;218;0\n12,5;-3;1\n",
        "# by hand\n475\t218\t0\n# a blink\n12.5\t-3\t1\n",
        ",Blink,Y,X,note\n0,0,218,475,fine\n1,1,-3,12.5,\n",
        "pupil_y,pupil_x,is_blink\n218,475,0\n-3,12.5,1\n",
        "Eye closed;Y (px);X (px)\n0;218;475\n1;-3;12,5\n",
        "# y x closed\n218 475 0\n-3 12.5 1\n",
        "Pupil centre (x, y)\n(475, 218, 0)\n(12.5, -3, 1)\n",
        "cy,xPos,closed\npx,px,none\n218,475,0\n-3,12.5,1\n",
        "[ 475 218 0 ]\n(12.5 -3 1)\n",
        "Left eye labels\n(475, 218, 0)\n(12.5, -3, 1)\n",
        "x|y|state\n475|218|0\n12.5|-3|1\n",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn a_header_of_x_and_y_alone_means_an_open_eye() {
    assert_eq!(read("y,x\n1,2\n").unwrap(), [Label { x: 2.0, y: 1.0, closed: false }]);
}

#[test]
fn a_header_that_leaves_a_column_in_doubt_is_refused() {
    for (header, cause) in [
        ("row,col,closed", "does not name x and y"),
        ("left x,right x,y", "does not name x and y"),
        ("x,y,open", "`open`"),
        ("x,y,not_closed", "`not_closed`"),
        ("# x y confidence", "`confidence`"),
    ] {
        assert_refused(read(format!("\n{header}\n1,1,1\n")), &["label.txt, line 2:", cause]);
    }
}

#[test]
fn a_mutated_file_gives_plausible_labels_or_an_error_with_its_name() {
    let mut rng = Rng::new(0);
    for _ in 0..500 {
        match read(mutated(b"# take 2\nx, y, closed\n(475, 218, 0)\n(12.5, -3, 1)\n", &mut rng)) {
            Ok(labels) => {
                assert!(labels.iter().all(|label| label.x.abs() <= 800.0 && label.y.abs() <= 600.0))
            }
            refusal => assert_refused(refusal, &["label.txt"]),
        }
    }
}

#[test]
fn a_bad_row_is_named_by_its_line_even_if_it_is_the_first() {
    for (row, cause) in [
        ("(nan, 218, 0)", "x is `nan`, which is not a finite number"),
        ("(475, inf, 0)", "y is `inf`"),
        ("(4x5, 218, 0)", "x is `4x5`"),
        ("#N/A,#N/A,0", "x is `#N/A`"),
        ("(475, 2180, 0)", "y is 2180, far outside the 640x480 sensor"),
        ("(-400, 218, 0)", "far outside"),
        ("(475, 218, 2)", "the closed flag is `2`"),
        ("(475, 21", "expected 3 values but found 2"),
        ("10,475,218,0", "found 4"),
    ] {
        assert_refused(read(format!("{row}\n(1, 2, 0)\n")), &["label.txt, line 1:", cause]);
        assert_refused(read(format!("(1, 2, 0)\r\n\r\n{row}\r\n")), &["label.txt, line 3:", cause]);
    }
}

#[test]
fn a_file_without_labels_is_refused() {
    assert_refused(read(""), &["label.txt", "no labels"]);
    assert_refused(read("x,y,closed\n"), &["label.txt", "no labels"]);
    assert_refused(read(b"\xff\xfe(\0"), &["label.txt", "UTF-8"]);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("label.txt");
    File::create(&path).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_refused(Label::read_all(path, Sensor::THREE_ET), &["label.txt", "limit of 64 MiB"]);
    assert_refused(read(",".repeat(70_000)), &["label.txt, line 1", "limit of 65536 bytes"]);
}
