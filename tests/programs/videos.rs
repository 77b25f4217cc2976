//! `cyclegan_segment` on one image, on a video, and with centre labels.

use approx::assert_abs_diff_eq;
use std::fs;
use std::process::Command;

use oculograd::data::eyes::{Frame, FrameOptions, Frames, GreyImage, Size};

use crate::support::{Desk, TRAIN_SEGMENTER, assert_one_error};

const SEGMENT: &str =
    "cyclegan_segment --weights run/model.safetensors --threshold 0.3 --overwrite --out out --images";

fn trained() -> Desk {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_SEGMENTER} --recipe small --steps 60 --out run"));
    desk
}

fn ffmpeg(desk: &Desk, arguments: &str) {
    let mut command = Command::new("ffmpeg");
    assert!(
        command
            .args(["-v", "error"])
            .args(arguments.split(' '))
            .current_dir(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
}

/// 40 frames of a test picture.
fn encode(desk: &Desk, arguments: &str) {
    ffmpeg(desk, &format!("-f lavfi -i testsrc=size=96x64:rate=25 -frames:v 40 {arguments}"));
}

fn frames(desk: &Desk, name: &str) -> oculograd::Result<Vec<Frame>> {
    Frames::open(desk.path(name), FrameOptions::default())?.collect()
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
fn a_region_chooses_one_of_two_eyes() {
    let desk = trained();
    desk.run(&format!("{SEGMENT} eyes/val/images"));
    let alone = desk.table("out/eyes.csv");
    let eyes = [7, 8].map(|number| {
        GreyImage::read(desk.path(&format!("eyes/val/images/synthetic_{number}.png"))).unwrap()
    });
    let both = GreyImage::from_fn(Size { width: 320, height: 120 }, |x, y| eyes[x / 160][(x % 160, y)]);
    both.write_png(desk.path("both.png")).unwrap();
    for (left, alone) in [0.0, 160.0].into_iter().zip(&alone[1..]) {
        desk.run(&format!("{SEGMENT} both.png --roi {left},0,160,120"));
        let row = &desk.table("out/eyes.csv")[1];
        assert_abs_diff_eq!(
            row[1].parse::<f64>().unwrap(),
            alone[1].parse::<f64>().unwrap() + left,
            epsilon = 1e-3
        );
        assert_eq!([&row[2], &row[6]], [&alone[2], &alone[6]]);
    }
    desk.assert_refuses(&format!("{SEGMENT} both.png --roi 200,0,160,120"), &["320x120"]);
}

#[test]
fn a_folder_has_the_times_that_are_given_and_marks_a_damaged_image() {
    let desk = Desk::with_data();
    desk.run(&format!("{TRAIN_SEGMENTER} --steps 1 --out run"));
    for number in 7..10 {
        let file = |side| desk.path(&format!("eyes/{side}/images/synthetic_{number}.png"));
        fs::rename(file("val"), file("train")).unwrap();
    }
    desk.cut_in_half("eyes/train/images/synthetic_2.png");
    let times = String::from_iter((0..10).map(|frame| format!("{frame},170000000000{frame}\n")));
    fs::write(desk.path("times.csv"), format!("frame,time_ms\n{times}")).unwrap();
    for (flag, seconds) in [("--fps 8", "0.25"), ("--timestamps times.csv", "1700000000.002")] {
        let output = desk.command(&format!("{SEGMENT} eyes/train/images {flag}")).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("Damaged frames: 1 of 10"), "{output:?}");
        assert_eq!(desk.table("out/eyes.csv")[3].join(","), format!("synthetic_2.png,,,,,,,,,2,{seconds},1"));
    }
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
    ffmpeg(&desk, "-framerate 4 -start_number 7 -i eyes/val/images/synthetic_%d.png -c:v ffv1 file:-a:b.avi");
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
    assert_eq!(desk.table("out/eyes.csv"), of_video);
    desk.assert_refuses(&format!("{SEGMENT} run/log.csv"), &["run/log.csv: not a readable video"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn each_frame_has_its_own_time_or_none() {
    let desk = Desk::empty();
    // 200 a second, with jitter and a gap. Frames that refer to later ones are stored out of order.
    let uneven = "-vf settb=1/10000,setpts=50*N+9*mod(N\\,3)+3000*gte(N\\,20) -fps_mode passthrough -enc_time_base 1/10000";
    let ticks = |number: u32| 50 * number + 9 * (number % 3) + 3000 * (number / 20);
    for (codec, name) in [("mjpeg", "a.mp4"), ("mpeg4 -bf 2", "b.mp4"), ("ffv1", "c.mkv")] {
        encode(&desk, &format!("{uneven} -c:v {codec} {name}"));
        let frames = frames(&desk, name).unwrap();
        assert!(frames.len() == 40 && frames.iter().all(|frame| frame.image.is_some()), "{name}");
        for (number, frame) in (0..).zip(frames) {
            // Matroska counts milliseconds.
            assert_abs_diff_eq!(frame.seconds.unwrap(), f64::from(ticks(number)) / 1e4, epsilon = 6e-4);
        }
    }
    encode(&desk, "-c:v mpeg4 -bf 2 reordered.avi");
    ffmpeg(&desk, "-i reordered.avi -c copy -bsf:v setts=ts=40*N in_order_of_decoding.mkv");
    for name in ["reordered.avi", "in_order_of_decoding.mkv"] {
        let seconds = Vec::from_iter(frames(&desk, name).unwrap().iter().map(|frame| frame.seconds.unwrap()));
        assert!(
            seconds.len() == 40 && seconds.windows(2).all(|pair| (pair[1] - pair[0] - 0.04).abs() < 1e-3),
            "{name}: {seconds:?}"
        );
    }
    encode(&desk, "bare.mjpeg");
    assert_eq!(
        Vec::from_iter(frames(&desk, "bare.mjpeg").unwrap().iter().map(|frame| frame.seconds)),
        [None; 40]
    );
}

#[test]
#[ignore = "needs ffmpeg"]
fn the_pixels_of_a_video_become_square() {
    let desk = Desk::empty();
    encode(&desk, "-vf setsar=4/3 -c:v mjpeg wide.mp4");
    assert_eq!(frames(&desk, "wide.mp4").unwrap()[0].image.as_ref().unwrap().size().to_string(), "128x64");
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_few_damaged_frames_are_marked_and_many_are_an_error() {
    let desk = Desk::empty();
    encode(&desk, "-c:v mjpeg whole.avi");
    let whole = desk.bytes("whole.avi");
    let starts = Vec::from_iter((0..whole.len()).filter(|&at| whole[at..].starts_with(b"\xff\xd8\xff")));
    // Frames are lost whole, or from their middle on.
    let damaged = |numbers: &[usize]| {
        let mut bytes = whole.clone();
        for &number in numbers {
            let [start, end] = [starts[number], starts[number + 1] - 12];
            bytes[if number % 2 == 0 { start } else { start.midpoint(end) }..end].fill(0xff);
        }
        fs::write(desk.path("damaged.avi"), bytes).unwrap();
        frames(&desk, "damaged.avi")
    };
    for (number, (frame, intact)) in
        damaged(&[10, 21]).unwrap().into_iter().zip(damaged(&[]).unwrap()).enumerate()
    {
        assert_eq!(frame.seconds, intact.seconds);
        assert!(frame.image == intact.image.filter(|_| ![10, 21].contains(&number)), "frame {number}");
    }
    let error = damaged(&[3, 4, 5, 6, 7]).unwrap_err().to_string();
    assert!(error.contains("of 40 frames are damaged"), "{error}");
}
