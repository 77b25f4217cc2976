//! Each planted fault is caught, and its corrected twin passes.

use crate::harness::*;

fn run(name: &str, faulty: i32) -> Outcome {
    let stream = stream();
    let input = stream.clone_htod(&(0..128).map(|i| i as f32).collect::<Vec<_>>())?;
    let (kernel, output) = (kernel(&stream, FAULTS, name)?, unwritten::<f32>(&stream, 128)?);
    launch!(stream, kernel, shape(2, 64), &input, &output, &faulty)
}

macro_rules! planted {
    ($($kernel:ident: $message:literal,)+) => {$(
        #[test]
        fn $kernel() {
            assert_fault(run(stringify!($kernel), 1), $message);
            run(stringify!($kernel), 0).unwrap();
        }
    )+};
}

planted! {
    global_overrun: "out of bounds: 4 bytes at offset 512 of 512",
    global_underrun: "out of bounds: 4 bytes at offset -4 of 512",
    global_misaligned: "misaligned: 8 bytes",
    global_unwritten: "never written",
    race_between_blocks: "race with a write by another block",
    race_on_bytes: "race with a write by thread 0",
    global_race_in_block: "race with a write by thread 0",
    missing_fence: "race with a write by another block",
    shared_overrun: "out of bounds: 4 bytes at offset 256 of 256",
    shared_unwritten: "never written, at offset 24",
    shared_read_after_write: "race with a write by thread 0",
    shared_write_after_read: "race with a read by several threads",
    race_in_warp: "race with a write by thread 1",
    local_unwritten: "local memory that was never written",
    local_overrun: "out of bounds: 4 bytes at offset 64 of 64",
    divergent_barrier: "divergent barrier",
    divergent_shuffle: "divergent warp",
    shuffle_from_exited_lane: "lane 30 reads lane 31",
    trapped: "the kernel trapped",
}

#[test]
fn a_message_says_where() {
    let mut lines = (1..).zip(FAULTS.lines()).skip_while(|(_, line)| !line.contains("global_overrun"));
    let (line, _) = lines.find(|(_, line)| line.starts_with("st.global")).unwrap();
    let place =
        format!("kernel global_overrun, block [1, 0, 0], thread [63, 0, 0], PTX line {line} (`st.global");
    assert_fault(run("global_overrun", 1), &place);
}

#[test]
fn a_fault_belongs_to_its_thread() {
    std::thread::spawn(|| run("trapped", 1).unwrap_err()).join().unwrap();
    run("trapped", 0).unwrap();
    assert!(oculograd_simulator::take_faults().is_empty());
}

#[test]
fn copies_track_each_byte() -> Outcome {
    let stream = stream();
    let (mut bytes, mut copy) = (unwritten::<u8>(&stream, 7)?, unwritten::<u8>(&stream, 7)?);
    stream.memcpy_htod(&[1u8, 2, 3, 4, 5], &mut bytes.slice_mut(..5))?;
    stream.memcpy_dtod(&bytes, &mut copy)?;
    assert_eq!(stream.clone_dtoh(&copy.slice(1..5))?, [2, 3, 4, 5]);
    assert_fault(stream.clone_dtoh(&copy), "never written, at offsets 5..7");
    Ok(())
}

#[test]
fn unknown_and_too_new_opcodes_are_named() {
    let load = |from, to| kernel(&stream(), &PLAIN.replace(from, to), "add");
    assert_fault(load("add.f32", "frobnicate.f32"), "unknown opcode `frobnicate.f32`");
    assert_fault(load("add.f32", "add.oddly.f32"), "unknown opcode `add.oddly.f32`");
    assert_fault(load("add.f32", "max.NaN.f32"), "`max.NaN.f32` needs sm_80");
}
