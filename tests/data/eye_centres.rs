//! Centre labels in the formats of LPW, Swirski and ElSe.

use oculograd::Result;
use oculograd::data::eyes::CentreLabels;

use crate::support::assert_refused;

fn read(text: &str) -> Result<CentreLabels> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("centres.txt"), text).unwrap();
    CentreLabels::read(folder.path().join("centres.txt"))
}

#[test]
fn lpw_rows_follow_the_frames_however_they_are_saved() {
    let clean = read("10.5 20\n30 40.25\n").unwrap();
    assert_eq!((clean.get(1, Some("7.png")), clean.get(2, None)), (Some([30.0, 40.25]), None));
    for text in [
        "\u{feff}10.5 20\r\n\r\n30 40.25",
        "Subject 1\nx;y\n10,5;20\n30;40,25\n",
        "X,Y\n\"10.5\",20\n30,40.25\n",
    ] {
        assert_eq!(read(text).unwrap(), clean, "{text}");
    }
}

#[test]
fn swirski_and_else_rows_name_their_frame() {
    let swirski = read("3 | 100.5 200 30 25 0.5\n12 | 110 210 30 25 -1\n").unwrap();
    assert_eq!([swirski.get(0, Some("12-eye.png")), swirski.get(12, None)], [Some([110.0, 210.0]); 2]);
    assert_eq!(swirski.get(3, Some("4-eye.png")), None);
    for first_line in ["0 0 0 0", "unused number X Y"] {
        let labels = read(&format!("{first_line}\n0 5 400 176\n")).unwrap();
        assert_eq!((labels.count(), labels.get(0, Some("0000000005.png"))), (1, Some([200.0, 200.0])));
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_line() {
    for (text, cause) in [
        ("", "no row of numbers"),
        ("1 2 3\n", "LPW has 2"),
        ("1 2\n3\n4 5\n", "it has 1 numbers"),
        ("1 2\n3 nan\n", "not a number"),
        ("1O.5 2\n3 4\n", "line 1: a cell is not a number"),
        ("x,y\nNA,2\n3,4\n", "line 2: a cell is not a number"),
        ("y,x\n1,2\n", "y before x"),
        ("1 | 1 1 1 1 1\n1 | 2 2 2 2 2\n", "comes twice"),
    ] {
        assert_refused(read(text), &["centres.txt", cause]);
    }
}
