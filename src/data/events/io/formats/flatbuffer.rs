//! The subset of FlatBuffers that AEDAT4 needs. The `flatbuffers` crate reads fields only through `unsafe`.

/// The root table of a buffer. Every call gives `None` if an offset leads outside it.
pub(super) struct RootTable<'a> {
    buffer: &'a [u8],
    start: usize,
    /// Two bytes for each field: its offset from `start`, or 0 if it was left out.
    field_offsets: &'a [u8],
}

impl<'a> RootTable<'a> {
    /// `None` too if the buffer is marked as another type than `identifier`.
    pub(super) fn new(buffer: &'a [u8], identifier: &[u8; 4]) -> Option<Self> {
        if bytes_at(buffer, 4)? != *identifier {
            return None;
        }
        let start = follow_offset(buffer, 0)?;
        let vtable_offset = i32::from_le_bytes(bytes_at(buffer, start)?);
        let vtable = usize::try_from(start as i64 - i64::from(vtable_offset)).ok()?;
        let vtable_bytes = u16::from_le_bytes(bytes_at(buffer, vtable)?);
        Some(Self {
            buffer,
            start,
            field_offsets: buffer.get(vtable + 4..vtable + usize::from(vtable_bytes))?,
        })
    }

    /// The bytes of a number.
    pub(super) fn scalar<const N: usize>(&self, field: usize, default: [u8; N]) -> Option<[u8; N]> {
        self.field_position(field).map_or(Some(default), |position| bytes_at(self.buffer, position))
    }

    /// The bytes of a string, or of a vector of structs.
    pub(super) fn vector(&self, field: usize, element_bytes: usize) -> Option<&'a [u8]> {
        let Some(position) = self.field_position(field) else { return Some(&[]) };
        let start = follow_offset(self.buffer, position)?;
        let count = u32::from_le_bytes(bytes_at(self.buffer, start)?) as usize;
        self.buffer[start + 4..].get(..count.checked_mul(element_bytes)?)
    }

    fn field_position(&self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(bytes_at(self.field_offsets, 2 * field)?);
        (offset != 0).then_some(self.start + usize::from(offset))
    }
}

/// Where the offset at `position` points.
fn follow_offset(buffer: &[u8], position: usize) -> Option<usize> {
    position.checked_add(u32::from_le_bytes(bytes_at(buffer, position)?) as usize)
}

fn bytes_at<const N: usize>(buffer: &[u8], position: usize) -> Option<[u8; N]> {
    buffer.get(position..)?.first_chunk().copied()
}
