// Between a table of [outer, len, inner] and picks of [outer, picks, inner].
//
// In a captured step the host cannot check the places, so `check_places` does. The step still runs to its end: a
// place that is out of range touches no stray memory, and gives a NaN where the dtype has one.
#include "../assertion.cuh"

KERNEL check_places(const i64* places, int count, int len, Assertion in_range) {
    if (thread_number() >= count) return;
    u64 place = places[thread_number()];
    if (place >= u64(len)) in_range.fail(place);
}

template <class Bits>
INLINE void pick(void* picked, const void* table, int from, bool inside, Bits otherwise) {
    static_cast<Bits*>(picked)[thread_number()] = inside ? static_cast<const Bits*>(table)[from] : otherwise;
}

KERNEL gather(void* picked, const void* table, const i64* places, int count, int size, int len, Divisor picks,
              Divisor inner, int picks_slices) {
    int slab = thread_number();
    if (slab >= count) return;
    int column = inner.split(slab), nth = picks.split(slab);
    u64 place = places[picks_slices ? nth : thread_number()];
    bool inside = place < u64(len);
    int from = (slab * len + (inside ? int(place) : 0)) * inner.value + column;
    switch (size) {
        case 1: pick<u8>(picked, table, from, inside, 0); break;
        case 2: pick<u16>(picked, table, from, inside, 0xffff); break;
        case 4: pick<u32>(picked, table, from, inside, ~0u); break;
        default: pick<u64>(picked, table, from, inside, 0);
    }
}

// A thread reads all the places of one column, and adds for those whose low bits are its band's. So no two
// threads share an element, and the number of bands does not change a result.
template <class T>
INLINE void scatter_add(T* sums, const T* values, const i64* places, int count, int bands, int len, int picks,
                        const Divisor& inner, bool picks_slices, T stray) {
    int rest = thread_number();
    if (rest >= count) return;
    int column = inner.split(rest), band = rest % bands, slab = rest / bands;
    for (int nth = 0; nth < picks; ++nth) {
        int from = (slab * picks + nth) * inner.value + column;
        u64 place = places[picks_slices ? nth : from];
        bool inside = place < u64(len);
        int row = inside ? int(place) : 0;
        if ((row & (bands - 1)) != band) continue;
        sums[(slab * len + row) * inner.value + column] += inside ? values[from] : stray;
    }
}

#define SCATTER_ADD(name, T, stray)                                                                    \
    KERNEL name(T* sums, const T* values, const i64* places, int count, int bands, int len, int picks, \
                Divisor inner, int picks_slices) {                                                     \
        scatter_add<T>(sums, values, places, count, bands, len, picks, inner, picks_slices, stray);    \
    }
SCATTER_ADD(scatter_add_floats, float, __uint_as_float(0x7fc00000))
SCATTER_ADD(scatter_add_integers, u64, 0)
