//! Centre labels under a header, and in the formats of LPW, Swirski, ElSe and TEyeD.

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
fn a_header_names_the_columns_in_any_order() {
    for text in [
        "frame,time,x,y,a,b\n0,0.5,10,20,3,3\n2,0.6,30,40,3,3\n",
        "frame,time,x,y,a,b\n-,s,px,px,px,px\n0,0.5,10,20,3,3\n2,0.6,30,40,3,3\n",
        "y,x,frame\n20,10,0\n40,30,2\n",
        "Export of 2 frames\r\n\r\nFrame;Note;Pupil X;Pupil Y\r\n0;ok;10,0;20\r\n1;blink;;\r\n2;ok;30;40\r\n",
        "time\tcx\tcy\tconfidence\n0.5\t10\t20\t1\n0.55\t0\t0\t0\n0.6\t30\t40\t1\n",
        "FRAME;ANGLE;CENTER X;CENTER Y;WIDTH;HEIGHT;\n1;80;10;20;9;9;\n2;-1;-1;-1;-1;-1;\n3;80;30;40;9;9;\n",
    ] {
        let labels = read(text).unwrap();
        let centres = [0, 1, 2].map(|position| labels.get(position, None));
        assert_eq!(centres, [Some([10.0, 20.0]), None, Some([30.0, 40.0])], "{text}");
    }
    let by_file = read("x,y,file\n10,20,eyes\\left.png\n30,40,right.png\n").unwrap();
    assert_eq!(by_file.get(0, Some("right.jpg")), Some([30.0, 40.0]));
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
        ("x,left_y,right_y\n1,2,3\n", "does not name x and y once each"),
        ("norm_pos_x,norm_pos_y\n0.1,0.2\n", "pixels are needed"),
        ("1 | 1 1 1 1 1\n1 | 2 2 2 2 2\n", "comes twice"),
    ] {
        assert_refused(read(text), &["centres.txt", cause]);
    }
}
