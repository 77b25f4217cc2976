// Gather and scatter-add between an array of [outer, len, inner] and values of [outer, index_len, inner].
//
// In a CUDA graph the host cannot check the indices, so `check_indices` does. The graph still runs to its end:
// an index that is out of range causes no out-of-bounds access, and gives a NaN if the dtype has one.
#include "../assertion.cuh"

KERNEL check_indices(const i64* indices, int count, int len, Assertion in_range) {
    if (global_thread_index() >= count) return;
    u64 index = indices[global_thread_index()];
    if (index >= u64(len)) in_range.fail(index);
}

template <class Bits>
INLINE void copy_element(void* out, const void* source, int offset, bool in_range, Bits fallback) {
    static_cast<Bits*>(out)[global_thread_index()] = in_range ? static_cast<const Bits*>(source)[offset] : fallback;
}

KERNEL gather(void* out, const void* source, const i64* indices, int count, int element_size, int len,
              Divisor index_len, Divisor inner, int selects_slices) {
    int outer = global_thread_index();
    if (outer >= count) return;
    int column = inner.split(outer);
    int position = index_len.split(outer);
    u64 index = indices[selects_slices ? position : global_thread_index()];
    bool in_range = index < u64(len);
    int offset = (outer * len + (in_range ? int(index) : 0)) * inner.value + column;
    switch (element_size) {
        case 1: copy_element<u8>(out, source, offset, in_range, 0); break;
        case 2: copy_element<u16>(out, source, offset, in_range, 0xffff); break;
        case 4: copy_element<u32>(out, source, offset, in_range, ~0u); break;
        default: copy_element<u64>(out, source, offset, in_range, 0);
    }
}

// Scatter-add without atomics. The rows of each column are split into `partitions`, a power of two, by their
// low bits. A thread scans all the indices of one column, and adds only those that fall in its own partition.
// So no two threads write the same element, and the number of partitions does not change the result.
template <class T>
INLINE void scatter_add(T* sums, const T* values, const i64* indices, int count, int partitions, int len,
                        int index_len, const Divisor& inner, bool selects_slices, T out_of_range_value) {
    int rest = global_thread_index();
    if (rest >= count) return;
    int column = inner.split(rest);
    int partition = rest % partitions;
    int outer = rest / partitions;
    for (int position = 0; position < index_len; ++position) {
        int offset = (outer * index_len + position) * inner.value + column;
        u64 index = indices[selects_slices ? position : offset];
        bool in_range = index < u64(len);
        int row = in_range ? int(index) : 0;
        if ((row & (partitions - 1)) != partition) continue;
        sums[(outer * len + row) * inner.value + column] += in_range ? values[offset] : out_of_range_value;
    }
}

#define SCATTER_ADD(name, T, out_of_range_value)                                                        \
    KERNEL name(T* sums, const T* values, const i64* indices, int count, int partitions, int len,       \
                int index_len, Divisor inner, int selects_slices) {                                     \
        scatter_add<T>(sums, values, indices, count, partitions, len, index_len, inner, selects_slices, \
                       out_of_range_value);                                                             \
    }
SCATTER_ADD(scatter_add_floats, float, __uint_as_float(0x7fc00000))
SCATTER_ADD(scatter_add_integers, u64, 0)
