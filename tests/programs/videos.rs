//! `cyclegan_segment` on one image, on a video, and with centre labels.

use approx::assert_abs_diff_eq;
use std::fs;
use std::process::Command;

use crate::support::{Desk, TRAIN_SEGMENTER, assert_one_error};

const SEGMENT: &str =
    "cyclegan_segment --weights run/model.safetensors --threshold 0.3 --overwrite --out out --images";

fn trained() -> Desk {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_SEGMENTER} --recipe small --steps 60 --out run"));
    desk
}

#[test]
fn centres_score_the_images_that_they_name() {
    let desk = trained();
    let folder = format!("{SEGMENT} eyes/val/images --table-only");
    desk.run(&folder);
    let table = desk.table("out/eyes.csv");
    let plot = desk.text("out/eyes.svg");
    assert!(plot.contains("pupil diameter") && !desk.path("out/masks").exists());
    let off_by = |row: usize, pixels: f32| {
        format!("{} {}", table[row][1].parse::<f32>().unwrap() + pixels, table[row][2])
    };

    fs::write(
        desk.path("swirski.txt"),
        format!("9 | {} 1 1 0\n7 | {} 1 1 0\n", off_by(3, 4.0), off_by(1, -6.0)),
    )
    .unwrap();
    let scores = desk.run(&format!("{folder} --centres swirski.txt"));
    assert!(scores["detection_5px"] == 0.5 && scores["pupil_jaccard"].is_null(), "{scores}");
    assert_abs_diff_eq!(scores["centre_error"].as_f64().unwrap(), 5.0, epsilon = 1e-3);

    fs::write(desk.path("lpw.txt"), off_by(2, 0.0)).unwrap();
    desk.assert_refuses(
        &format!("{folder} --centres lpw.txt"),
        &["lpw.txt: its 1 centres fit 1 of the 3 images"],
    );
    assert_eq!(
        desk.run(&format!("{SEGMENT} eyes/val/images/synthetic_8.png --centres lpw.txt"))["detection_5px"],
        1.0
    );
}

#[test]
fn a_missing_ffmpeg_is_named() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --out run"));
    fs::write(desk.path("eye.mp4"), "").unwrap();
    let output = desk.command(&format!("{SEGMENT} eye.mp4")).env("PATH", desk.path("nothing")).output();
    assert_one_error(output.unwrap(), &["eye.mp4", "needs the ffmpeg program"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_video_gives_the_rows_of_its_frames() {
    let desk = trained();
    let encoding =
        "-v error -framerate 4 -start_number 7 -i eyes/val/images/synthetic_%d.png -c:v ffv1 file:-a:b.avi";
    assert!(
        Command::new("ffmpeg")
            .args(encoding.split(' '))
            .current_dir(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
    desk.run(&format!("{SEGMENT} eyes/val/images"));
    let of_images = desk.table("out/eyes.csv");
    let mask = desk.bytes("out/masks/synthetic_9.png");

    desk.run(&format!("{SEGMENT}=-a:b.avi"));
    let of_video = desk.table("out/eyes.csv");
    assert!(
        of_video.len() == 4
            && of_video.iter().zip(&of_images).all(|(video, image)| video[1..10] == image[1..10])
    );
    assert!(of_video[3][10] == "0.5" && desk.bytes("out/masks/frame_000002.png") == mask);

    desk.cut_in_half("-a:b.avi");
    desk.assert_refuses(&format!("{SEGMENT}=-a:b.avi"), &["not a readable video"]);
    assert!(!desk.path("out/eyes.csv").exists());
    desk.assert_refuses(&format!("{SEGMENT} run/log.csv"), &["run/log.csv: not a readable video"]);
}
