"""Reads synthetic events in each format with oculograd and with an independent reader.

Fails unless the two agree event by event, and prints their speeds as a Markdown table.
Needs: pip install numpy h5py hdf5plugin faery tonic evutils bimvee
"""

import argparse
import contextlib
import io
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import faery
import h5py
import hdf5plugin
import numpy as np
import tonic
from bimvee.importAerdat import importAerdat
from evutils.io import EventReader
from numpy.typing import NDArray

WIDTH, HEIGHT = 346, 260
Events = NDArray[np.int64]
"""One row of t, x, y and p for each."""


class Format(NamedTuple):
    name: str
    file: str
    write: Callable[[Path, Events], None]
    reader: str
    read: Callable[[Path], list[Any]]


def synthetic_events(count: int) -> Events:
    rng = np.random.default_rng(0)
    t = np.cumsum(rng.integers(0, 4, count))
    t -= t[0]
    return np.stack([t, rng.integers(0, WIDTH, count), rng.integers(0, HEIGHT, count), rng.integers(0, 2, count)], axis=1)


def write_faery(path: Path, events: Events) -> None:
    array = np.zeros(len(events), dtype=faery.EVENTS_DTYPE)
    array["t"], array["x"], array["y"], array["on"] = events.T
    # faery stores the first time in the header, and the others from there.
    array["t"] += 5000
    faery.events_stream_from_array(array, (WIDTH, HEIGHT)).to_file(path)


def read_faery(path: Path) -> list[Any]:
    array = faery.events_stream_from_file(path).to_array()
    return [array[name] for name in ("t", "x", "y", "on")]


def write_evt21(path: Path, events: Events) -> None:
    """With swapped halves, the one byte order that the other reader knows."""
    t, x, y, p = events.T
    words = np.zeros((len(t), 2, 2), "<u4")
    words[:, 0, 0] = 0x8000_0000 | t >> 6
    words[:, 1, 0] = p << 28 | (t & 63) << 22 | (x & ~31) << 11 | y
    words[:, 1, 1] = 1 << (x & 31)
    is_needed = np.stack([np.diff(t >> 6, prepend=-1) > 0, np.ones(len(t), bool)], axis=1)
    header = f"% endianness legacy\n% evt 2.1\n% format EVT21;height={HEIGHT};width={WIDTH}\n% end\n"
    path.write_bytes(header.encode() + words[is_needed].tobytes())


def read_evutils(path: Path) -> list[Any]:
    array = EventReader(str(path)).read_all()
    return [array[name] for name in "txyp"]


def write_aedat2(path: Path, events: Events) -> None:
    t, x, y, p = events.T
    address = (HEIGHT - 1 - y) << 22 | (WIDTH - 1 - x) << 12 | p << 11
    header = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346B\r\n#End Of ASCII Header\r\n"
    path.write_bytes(header + np.stack([address, t], axis=1).astype(">u4").tobytes())


def read_tonic(path: Path) -> list[Any]:
    array = tonic.io.read_davis_346(str(path))[-1]
    return [array[name] for name in "txyp"]


def write_aerdat(path: Path, events: Events) -> None:
    array = np.zeros(len(events), [("p", "u1"), ("row", "<u2"), ("column", "<u2"), ("t", "<u4")])
    array["t"], array["column"], array["row"], array["p"] = events.T
    array.tofile(path)


def read_bimvee(path: Path) -> list[Any]:
    with contextlib.redirect_stdout(io.StringIO()):
        (channel,) = importAerdat(filePathOrName=str(path))["data"].values()
    events = channel["dvs"]
    return [np.round(events["ts"] * 1e6), events["x"], events["y"], events["pol"]]


def columns(events: Events) -> dict[str, Any]:
    return {name: column.astype(kind) for name, column, kind in zip("txyp", events.T, ("u4", "u2", "u2", "u1"))}


def read_numpy(path: Path) -> list[Any]:
    with np.load(path) as archive:
        return [archive[name] for name in "txyp"]


def blosc_writer(codec: str, shuffle: int) -> Callable[[Path, Events], None]:
    def write(path: Path, events: Events) -> None:
        with h5py.File(path, "w") as file:
            file["t_offset"] = 57_922_807_588
            for name, column in columns(events).items():
                blosc = hdf5plugin.Blosc(cname=codec, clevel=5, shuffle=shuffle)
                file.create_dataset(f"events/{name}", data=column, chunks=(min(len(column), 200_000),), **blosc)

    return write


def read_h5py(path: Path) -> list[Any]:
    with h5py.File(path) as file:
        t, x, y, p = (file["events"][name][:] for name in "txyp")
        return [t.astype(np.int64) + file["t_offset"][()], x, y, p]


FORMATS = [
    Format("EVT 2.1", "evt21.raw", write_evt21, "evutils", read_evutils),
    Format("EVT 3.0", "evt3.raw", write_faery, "faery", read_faery),
    Format("DAT", "events.dat", write_faery, "faery", read_faery),
    Format("faery's CSV", "events.csv", write_faery, "faery", read_faery),
    Format("AEDAT 2.0", "events.aedat", write_aedat2, "tonic", read_tonic),
    Format("AERDAT", "events.aerdat", write_aerdat, "bimvee", read_bimvee),
    Format("NPZ", "plain.npz", lambda path, events: np.savez(path, **columns(events)), "NumPy", read_numpy),
    Format("NPZ, deflated", "zip.npz", lambda path, events: np.savez_compressed(path, **columns(events)), "NumPy", read_numpy),
    Format("HDF5, Blosc with Zstandard", "zstd.h5", blosc_writer("zstd", 1), "h5py", read_h5py),
    Format("HDF5, Blosc with LZ4 and bit shuffle", "lz4.h5", blosc_writer("lz4", 2), "h5py", read_h5py),
    Format("HDF5, Blosc with BloscLZ", "blosclz.h5", blosc_writer("blosclz", 1), "h5py", read_h5py),
    Format("HDF5, Blosc with zlib", "zlib.h5", blosc_writer("zlib", 0), "h5py", read_h5py),
]


def compare(kind: Format, events: Events, folder: Path, bench: list[str]) -> str:
    path, dump = folder / kind.file, folder / "dump"
    kind.write(path, events)
    own_seconds = float(subprocess.check_output([*bench, str(path), f"{WIDTH}x{HEIGHT}", str(dump)]))
    times = []
    for _ in range(5):
        start = time.perf_counter()
        theirs = kind.read(path)
        times.append(time.perf_counter() - start)
    own = np.fromfile(dump, "<i8").reshape(-1, 4)
    np.testing.assert_array_equal(own, np.stack([column.astype(np.int64) for column in theirs], axis=1), kind.name)
    np.testing.assert_array_equal(own[:, 1:], events[:, 1:], kind.name)
    millions = len(events) / 1e6
    return f"| {kind.name} | {millions / own_seconds:.0f} | {kind.reader} | {millions / min(times):.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--bench", help="the built benchmark `events`; by default Cargo runs it")
    flags = parser.parse_args()
    bench = [flags.bench] if flags.bench else ["cargo", "bench", "--quiet", "--bench", "events", "--"]
    events = synthetic_events(flags.events)
    print("| Format | Million events a second | Other reader | Its speed |\n|---|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in FORMATS:
            print(compare(kind, events, Path(folder), bench), flush=True)


if __name__ == "__main__":
    main()
