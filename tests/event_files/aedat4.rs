//! What is particular to AEDAT4: streams, packets and their compression.

use crate::support::{assert_refused, read_bytes, scene};
use crate::writers::aedat4::{LZ4, NO_INDEX, PLAIN, ZSTD, event_packet, file, header, packet};

#[test]
fn times_since_1970_stay_exact() {
    let events = scene(1_700_000_000_000_001, 40);
    assert_eq!(read_bytes(file(&events, LZ4), "").unwrap(), events);
}

#[test]
fn one_of_two_cameras_must_be_chosen() {
    let left = scene(900, 5);
    let right = scene(0, 7);
    let packets =
        [event_packet(0, &left, PLAIN), event_packet(1, &[], PLAIN), event_packet(1, &right, PLAIN)];
    let stereo = [header(PLAIN, NO_INDEX, &["EVTS", "EVTS", "FRME"]), packets.concat()].concat();
    assert_eq!(read_bytes(&stereo, "--stream 0").unwrap(), left);
    assert_eq!(read_bytes(&stereo, "--stream 1").unwrap(), right);
    for flags in ["", "--stream 2"] {
        assert_refused(read_bytes(&stereo, flags), &["[0, 1]", "--stream"]);
    }
}

#[test]
fn a_bad_header_is_named() {
    for (bytes, cause) in [
        (header(PLAIN, NO_INDEX, &["FRME"]), "none of its streams holds events"),
        (header(9, NO_INDEX, &["EVTS"]), "unknown compression 9"),
        (header(PLAIN, NO_INDEX, &[&"<a>".repeat(50_000)]), "description of its streams"),
        (header(PLAIN, 1 << 42, &["EVTS"]), "cut short"),
        (b"#!AER-DAT4.0\r\n\xff\xff\xff\xff".into(), "claims 4294967295 bytes"),
    ] {
        assert_refused(read_bytes(bytes, ""), &[cause]);
    }
}

#[test]
fn a_bad_packet_is_named_by_its_place() {
    let mut wrong_checksum = event_packet(0, &scene(0, 5), ZSTD);
    *wrong_checksum.last_mut().unwrap() ^= 1;
    // A Zstandard frame whose blocks each repeat one byte 128 Ki times.
    let unpacks_to_8_gib = [&b"\x28\xb5\x2f\xfd\x00\x38"[..], &b"\x02\x00\x10\x00".repeat(1 << 16)].concat();
    for (compression, bytes, cause) in [
        (PLAIN, packet(5, b""), "the stream is 5"),
        (PLAIN, packet(0, b"no events"), "the events are damaged"),
        (PLAIN, [0, u32::MAX].map(u32::to_le_bytes).concat(), "limit of 128 MiB"),
        (LZ4, packet(0, b"not a frame"), "compressed data is damaged"),
        (ZSTD, wrong_checksum, "checksum"),
        (ZSTD, packet(0, &unpacks_to_8_gib), "limit of 128 MiB"),
    ] {
        let header = header(compression, NO_INDEX, &["EVTS"]);
        let place = format!("packet at byte {}", header.len());
        assert_refused(read_bytes([header, bytes].concat(), ""), &[&place, cause]);
    }
}
