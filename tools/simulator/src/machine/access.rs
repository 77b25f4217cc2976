//! Executes the instructions that touch memory, with every check.

use std::ops::Range;

use super::request::{AsyncCopies, AsyncCopy, LaneFault, Place, Request};
use super::{Job, Mask, Register, Traffic, WARP_SIZE, lanes};
use crate::memory::{self, Accessor, Buffer, Heap, History};
use crate::ptx::{Address, Checked, Space, Transfer, Type};

/// Room for the widest access.
type Bytes = [u8; 16];

/// Everything that a block's threads can address.
pub struct Memory<'a> {
    pub job: &'a Job<'a>,
    pub heap: &'a mut Heap,
    pub history: &'a mut History,
    pub shared: Vec<Buffer>,
    /// The threads' frames one after another. A byte is `None` until it is written.
    pub local: Vec<Option<u8>>,
    pub traffic: &'a mut [Traffic],
}

impl Memory<'_> {
    pub fn start_block(&mut self) {
        self.history.start_block();
        self.local.fill(None);
    }

    pub fn load(&mut self, mut request: Request, transfer: &Transfer) -> Result<(), LaneFault> {
        let size = transfer.size();
        self.count(&request, transfer.address, request.active, size);
        if let Some(place) = uniform_parameter(&request, transfer.address) {
            let bytes =
                self.read(place, size, 0).map_err(|what| LaneFault::of_first(request.active, what))?;
            for (index, &register) in transfer.registers.iter().enumerate() {
                request.registers.fill(register, element(&bytes, index, transfer.element), request.active);
            }
            return Ok(());
        }
        let (values, active) = (self.gather(&mut request, transfer.address, size)?, request.active);
        for (index, &register) in transfer.registers.iter().enumerate() {
            if transfer.element.bytes() == 4 && !register.wide {
                let words = std::array::from_fn(|lane| u32::from_le_bytes(values[lane].as_chunks().0[index]));
                request.registers.commit(register.row, &words, active);
            } else {
                for lane in lanes(active) {
                    request.registers.set(register, lane, element(&values[lane], index, transfer.element));
                }
            }
        }
        Ok(())
    }

    /// Reads `size` bytes for each active lane.
    #[inline(always)]
    fn gather(
        &mut self,
        request: &mut Request,
        address: Address,
        size: usize,
    ) -> Result<[Bytes; WARP_SIZE], LaneFault> {
        let mut values = [Bytes::default(); WARP_SIZE];
        if !self.gather_from_one_buffer(request, address, size, &mut values) {
            request.each_lane(|request, lane| {
                values[lane] = self.read(request.place(address, lane), size, request.first_thread + lane)?;
                Ok(())
            })?;
        }
        Ok(values)
    }

    /// The usual case, in which bounds and alignment are checked once for the warp. Returns false for any
    /// other, and at a fault.
    fn gather_from_one_buffer(
        &mut self,
        request: &Request,
        address: Address,
        size: usize,
        values: &mut [Bytes; WARP_SIZE],
    ) -> bool {
        let addresses = request.addresses(address);
        let (mut lowest, mut highest, mut bits) = (u64::MAX, 0, 0);
        for at in lanes(request.active).map(|lane| addresses[lane]) {
            (lowest, highest, bits) = (lowest.min(at), highest.max(at), bits | at);
        }
        let length = ((highest - lowest) as usize).saturating_add(size);
        if !matches!(address.space, Space::Global | Space::Shared) || bits & (size as u64 - 1) != 0 {
            return false;
        }
        let Ok(Some((buffer, span, first))) =
            self.find((address.space, lowest), length, request.first_thread, false)
        else {
            return false;
        };
        let offsets =
            lanes(request.active).map(|lane| (lane, span.start + (addresses[lane] - lowest) as usize));
        match size {
            _ if span.start & (size - 1) != 0 => false,
            2 => buffer.gather::<2>(offsets, first, values),
            4 => buffer.gather::<4>(offsets, first, values),
            8 => buffer.gather::<8>(offsets, first, values),
            16 => buffer.gather::<16>(offsets, first, values),
            _ => false,
        }
    }

    pub fn store(&mut self, mut request: Request, transfer: &Transfer) -> Result<(), LaneFault> {
        let (size, width) = (transfer.size(), transfer.element.bytes());
        self.count(&request, transfer.address, request.active, size);
        request.each_lane(|request, lane| {
            // Each element is written as 8 bytes, and the next one covers what was too much.
            let mut bytes = [0; size_of::<Bytes>() + 8];
            for (index, &register) in transfer.registers.iter().enumerate() {
                bytes[index * width..][..8]
                    .copy_from_slice(&request.registers.get(register, lane).to_le_bytes());
            }
            self.write(request.place(transfer.address, lane), &bytes[..size], request.first_thread + lane)
        })
    }

    pub fn atomic(
        &mut self,
        mut request: Request,
        transfer: &Transfer,
        operands: [Register; 2],
        update: fn(Type, [u64; 3]) -> u64,
    ) -> Result<(), LaneFault> {
        let size = transfer.size();
        request.each_lane(|request, lane| {
            let (place, mut old) = (request.place(transfer.address, lane), 0);
            if place.0 == Space::Global {
                self.history.signal();
            }
            check_alignment(place, size)?;
            if let Some((buffer, span, accessor)) =
                self.find(place, size, request.first_thread + lane, true)?
            {
                old = element(&padded(buffer.read(span.clone(), accessor.atomic())?), 0, transfer.element);
                let [a, b] = operands.map(|operand| request.registers.get(operand, lane));
                let new = update(transfer.element, [old, a, b]).to_le_bytes();
                buffer.write(span, &new[..size], accessor.atomic())?;
            }
            request.registers.set(transfer.registers[0], lane, old);
            Ok(())
        })
    }

    /// Lanes `8 * i..8 * i + 8` name the rows of matrix `i`, each of eight 16-bit values. Lane `l` receives
    /// values `2 * (l % 4)` and the next of row `l / 4`, or of column `l / 4` if transposed.
    pub fn load_matrix(
        &mut self,
        mut request: Request,
        transfer: &Transfer,
        transposed: bool,
    ) -> Result<(), LaneFault> {
        if request.active != Mask::MAX {
            return Err(LaneFault::of_first(
                request.active,
                "divergent ldmatrix: it needs all 32 lanes".into(),
            ));
        }
        request.active = Mask::MAX >> (WARP_SIZE - 8 * transfer.registers.len());
        self.count(&request, transfer.address, request.active, 16);
        request.each_lane(|request, lane| in_shared(request.place(transfer.address, lane)).map(drop))?;
        let rows = self.gather(&mut request, transfer.address, 16)?;
        for (matrix, &register) in rows.as_chunks::<8>().0.iter().zip(&transfer.registers) {
            let value = |major: usize, minor: usize| {
                let (row, column) = if transposed { (minor, major) } else { (major, minor) };
                u32::from(u16::from_le_bytes(matrix[row].as_chunks().0[column]))
            };
            *request.registers.row_mut(register) = std::array::from_fn(|lane| {
                value(lane / 4, lane % 4 * 2) | value(lane / 4, lane % 4 * 2 + 1) << 16
            });
        }
        Ok(())
    }

    /// Copies at once, but marks the destination so that any use before the wait is a fault.
    pub fn copy_async(
        &mut self,
        mut request: Request,
        [to, from]: [Address; 2],
        size: usize,
        source_size: Register,
    ) -> Result<(), LaneFault> {
        let source_sizes = *request.registers.row(source_size);
        let reading =
            lanes(request.active).fold(0, |mask, lane| mask | Mask::from(source_sizes[lane] > 0) << lane);
        self.count(&request, from, reading, size);
        self.count(&request, to, request.active, size);
        request.each_lane(|request, lane| {
            let (thread, available) = (request.first_thread + lane, source_sizes[lane] as usize);
            let (source, destination) = (request.place(from, lane), in_shared(request.place(to, lane))?);
            if available > size {
                return Err(format!("the source size {available} exceeds the copy's {size} bytes"));
            }
            let mut bytes = Bytes::default();
            if available > 0 {
                check_alignment(source, size)?;
                bytes = self.read_buffer(source, available, thread)?;
            }
            check_alignment(destination, size)?;
            if let Some((buffer, span, accessor)) = self.find(destination, size, thread, true)? {
                buffer.write(span.clone(), &bytes[..size], accessor)?;
                buffer.take_off(span.clone());
                let (group, array) =
                    (request.copies.committed_groups[lane], memory::shared_index(destination.1));
                request.copies.in_flight.push(AsyncCopy { lane, group, array, span });
            }
            Ok(())
        })
    }

    pub fn wait_for_copies(&mut self, request: Request, pending: u32) {
        let AsyncCopies { committed_groups, in_flight } = request.copies;
        in_flight.retain(|copy| {
            let lands =
                request.active >> copy.lane & 1 == 1 && copy.group + pending < committed_groups[copy.lane];
            if lands {
                self.shared[copy.array]
                    .land(copy.span.clone(), self.history.shared(request.first_thread + copy.lane));
            }
            !lands
        });
    }

    /// Drops the copies that a finished warp never waited for, so that the next block finds none in flight.
    pub fn abandon_copies(&mut self, copies: &mut AsyncCopies) {
        for copy in copies.in_flight.drain(..) {
            self.shared[copy.array].forget(&copy.span);
        }
    }

    fn count(&mut self, request: &Request, address: Address, active: Mask, size: usize) {
        if let Some(traffic) = self.traffic.get_mut(request.instruction) {
            traffic.record(lanes(active).map(|lane| (lane, request.place(address, lane))), size);
        }
    }

    #[inline(always)]
    fn read(&mut self, place: Place, size: usize, thread: usize) -> Checked<Bytes> {
        check_alignment(place, size)?;
        match place.0 {
            Space::Parameter => {
                Ok(padded(&self.job.parameters[within(place, size, self.job.parameters.len())?]))
            }
            Space::Local => {
                let mut bytes = Bytes::default();
                for (byte, stored) in bytes.iter_mut().zip(self.frame(place, size, thread)?) {
                    *byte = stored.ok_or("reads local memory that was never written")?;
                }
                Ok(bytes)
            }
            _ => self.read_buffer(place, size, thread),
        }
    }

    #[inline(always)]
    fn read_buffer(&mut self, place: Place, size: usize, thread: usize) -> Checked<Bytes> {
        match self.find(place, size, thread, false)? {
            Some((buffer, span, accessor)) => Ok(padded(buffer.read(span, accessor)?)),
            None => Ok(Bytes::default()),
        }
    }

    #[inline(always)]
    fn write(&mut self, place: Place, bytes: &[u8], thread: usize) -> Checked<()> {
        check_alignment(place, bytes.len())?;
        if place.0 == Space::Local {
            let frame = self.frame(place, bytes.len(), thread)?;
            frame.iter_mut().zip(bytes).for_each(|(stored, &byte)| *stored = Some(byte));
        } else if let Some((buffer, span, accessor)) = self.find(place, bytes.len(), thread, true)? {
            buffer.write(span, bytes, accessor)?;
        }
        Ok(())
    }

    fn frame(&mut self, place: Place, size: usize, thread: usize) -> Checked<&mut [Option<u8>]> {
        let length = self.job.program.local_bytes;
        Ok(&mut self.local[thread * length..][within(place, size, length)?])
    }

    /// Checks the bounds of an access to global or shared memory. A probe goes no further, and gets `None`.
    #[inline(always)]
    fn find(
        &mut self,
        (space, address): Place,
        size: usize,
        thread: usize,
        writes: bool,
    ) -> Checked<Option<Found<'_>>> {
        let (buffer, span, accessor) = match space {
            Space::Global => {
                let (buffer, span) = self.heap.touch(address, size, writes)?;
                (buffer, span, self.history.global(thread))
            }
            Space::Shared => {
                let array = self.shared.get_mut(memory::shared_index(address));
                let buffer = array.ok_or("out of bounds: the address is in no shared array")?;
                let span = buffer.span(address, size)?;
                (buffer, span, self.history.shared(thread))
            }
            _ => return Err("the address is in neither global nor shared memory".into()),
        };
        match self.job.probe_budget {
            Some(_) => Ok(None),
            None if buffer.is_backed() => Ok(Some((buffer, span, accessor))),
            None => Err("the memory was allocated in a dry run".into()),
        }
    }
}

type Found<'a> = (&'a mut Buffer, Range<usize>, Accessor<'a>);

/// The place of a kernel parameter that all lanes read, which is how every kernel starts.
fn uniform_parameter(request: &Request, address: Address) -> Option<Place> {
    let row = request.registers.row(address.base);
    (address.space == Space::Parameter && row.iter().all(|&base| base == row[0]))
        .then(|| request.place(address, request.active.trailing_zeros() as usize))
}

#[inline]
fn check_alignment((_, address): Place, size: usize) -> Checked<()> {
    if address & (size as u64 - 1) == 0 {
        Ok(())
    } else {
        Err(format!("misaligned: {size} bytes at {address:#x}"))
    }
}

fn within((_, address): Place, size: usize, length: usize) -> Checked<Range<usize>> {
    match (address as usize).checked_add(size) {
        Some(end) if end <= length => Ok(end - size..end),
        _ => Err(format!("out of bounds: {size} bytes at offset {} of {length}", address as i64)),
    }
}

fn in_shared(place: Place) -> Checked<Place> {
    if place.0 == Space::Shared { Ok(place) } else { Err("the address is not in shared memory".into()) }
}

#[inline(always)]
fn padded(bytes: &[u8]) -> Bytes {
    let mut padded = Bytes::default();
    // Copies of a known size need no call.
    match bytes.len() {
        4 => padded[..4].copy_from_slice(bytes),
        16 => padded.copy_from_slice(bytes),
        length => padded[..length].copy_from_slice(bytes),
    }
    padded
}

#[inline(always)]
fn element(bytes: &Bytes, index: usize, of: Type) -> u64 {
    of.extend(match of.bytes() {
        1 => bytes[index].into(),
        2 => u16::from_le_bytes(bytes.as_chunks().0[index]).into(),
        4 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
        _ => u64::from_le_bytes(bytes.as_chunks().0[index]),
    })
}
