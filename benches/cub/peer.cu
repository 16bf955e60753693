// CUB's calls behind one C function. With no scratch, it only reports how much the call needs.
//
// A name is `OPERATION/TYPE`. Lengths, counts and offsets have 32 bits, with which CUB is fastest.

#include <cub/cub.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda_bf16.h>
#include <string_view>
#include <type_traits>

struct Tensor {
    void* address;
    size_t len;
    size_t width;
};

struct Call {
    std::string_view operation;
    const Tensor* tensors;
    cudaStream_t stream;
    void* scratch;
    size_t& bytes;
};

using bf16 = __nv_bfloat16;

template <class T, class... Others>
constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

template <class T>
static T* as(const Tensor& tensor) { return static_cast<T*>(tensor.address); }

// The type of a sum, as ours is.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, int64_t, std::conditional_t<is_one_of<T, bf16>, float, T>>;

struct Widen {
    __device__ float operator()(bf16 value) const { return __bfloat162float(value); }
};

struct WideningPlus {
    template <class A, class B>
    __device__ float operator()(A a, B b) const { return static_cast<float>(a) + static_cast<float>(b); }
};

template <class T>
using Plus = std::conditional_t<is_one_of<T, bf16>, WideningPlus, cuda::std::plus<T>>;

struct BelowHalf {
    __device__ bool operator()(float value) const { return value < 0.5f; }
};

template <class T>
static int aggregate(Call call) {
    auto [operation, t, stream, scratch, bytes] = call;
    const int n = t[0].len;
    T* input = as<T>(t[0]);

    if constexpr (is_one_of<T, bf16>) {
        if (operation == "sum")
            return cub::DeviceReduce::Reduce(scratch, bytes, input, as<float>(t[1]), n, WideningPlus{}, 0.0f, stream);
        if (operation == "transformed-sum")
            return cub::DeviceReduce::TransformReduce(
                scratch, bytes, input, as<float>(t[1]), n, cuda::std::plus<>{}, Widen{}, 0.0f, stream);
        if (operation == "scan")
            return cub::DeviceScan::InclusiveScan(scratch, bytes, input, as<T>(t[1]), WideningPlus{}, n, stream);
    } else {
        if (operation == "sum") return cub::DeviceReduce::Sum(scratch, bytes, input, as<Sum<T>>(t[1]), n, stream);
        if (operation == "scan") return cub::DeviceScan::InclusiveSum(scratch, bytes, input, as<T>(t[1]), n, stream);
    }
    if (operation == "max") return cub::DeviceReduce::Max(scratch, bytes, input, as<T>(t[1]), n, stream);
    if (operation == "argmax")
        return cub::DeviceReduce::ArgMax(scratch, bytes, input, as<T>(t[2]), as<int64_t>(t[1]), n, stream);

    // The third tensor has the offsets of the segments, or the number of each element's segment.
    if (operation == "scan-by-key")
        return cub::DeviceScan::InclusiveScanByKey(
            scratch, bytes, as<int>(t[2]), input, as<T>(t[1]), Plus<T>{}, n, cuda::std::equal_to<>{}, stream);
    if (operation.substr(0, 10) != "segmented-") return cudaErrorNotSupported;
    int* offsets = as<int>(t[2]);
    const int segments = t[2].len - 1;
    if (operation == "segmented-sum")
        return cub::DeviceSegmentedReduce::Reduce(
            scratch, bytes, input, as<Sum<T>>(t[1]), segments, offsets, offsets + 1,
            std::conditional_t<is_one_of<T, bf16>, WideningPlus, cuda::std::plus<>>{}, Sum<T>{}, stream);
    if (operation == "segmented-max")
        return cub::DeviceSegmentedReduce::Max(
            scratch, bytes, input, as<T>(t[1]), segments, offsets, offsets + 1, stream);
    if (operation == "segmented-scan")
        return cub::DeviceSegmentedScan::InclusiveSegmentedScan(
            scratch, bytes, input, as<T>(t[1]), offsets, offsets + 1, segments, Plus<T>{}, stream);
    return cudaErrorNotSupported;
}

template <class T>
static int compact(Call call) {
    auto [operation, t, stream, scratch, bytes] = call;
    const int n = t[0].len;
    T *input = as<T>(t[0]), *out = as<T>(t[1]);

    if (operation == "select-flagged")
        return cub::DeviceSelect::Flagged(scratch, bytes, input, as<bool>(t[3]), out, as<int>(t[2]), n, stream);
    if (operation == "run-length")
        return cub::DeviceRunLengthEncode::Encode(
            scratch, bytes, input, out, as<uint32_t>(t[2]), as<int>(t[3]), n, stream);
    // The type is that of the keys.
    if (operation == "sum-by-key")
        return cub::DeviceReduce::ReduceByKey(
            scratch, bytes, input, out, as<float>(t[4]), as<float>(t[2]), as<int>(t[3]), cuda::std::plus<>{}, n, stream);
    return cudaErrorNotSupported;
}

template <class T>
static int order(Call call) {
    auto [operation, t, stream, scratch, bytes] = call;
    const int n = t[0].len, bits = 8 * sizeof(T);
    T *input = as<T>(t[0]), *out = as<T>(t[1]);

    // With an even number of passes, the result is in the buffer that it started in.
    if (operation == "sort") {
        cub::DoubleBuffer<T> keys(input, out);
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, n, 0, bits, stream);
    }
    if (operation == "sort-pairs") {
        cub::DoubleBuffer<T> keys(input, as<T>(t[2]));
        cub::DoubleBuffer<uint32_t> values(as<uint32_t>(t[1]), as<uint32_t>(t[3]));
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, n, 0, bits, stream);
    }
    if (operation == "sorted-copy")
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, input, out, n, 0, bits, stream);
    if (operation == "sorted-pairs")
        return cub::DeviceRadixSort::SortPairs(
            scratch, bytes, input, out, as<uint32_t>(t[2]), as<uint32_t>(t[3]), n, 0, bits, stream);
    // The third tensor is the second input.
    if (operation == "merge")
        return cub::DeviceMerge::MergeKeys(
            scratch, bytes, input, n, as<T>(t[2]), static_cast<int>(t[2].len), out, cuda::std::less<>{}, stream);
    if constexpr (is_one_of<T, uint32_t>) {
        if (operation == "merge-sort")
            return cub::DeviceMergeSort::StableSortKeysCopy(scratch, bytes, input, out, n, cuda::std::less<>{}, stream);
    }
    if constexpr (is_one_of<T, bf16, float, uint64_t>) {
        if (operation == "segmented-sort")
            return cub::DeviceSegmentedSort::StableSortKeys(
                scratch, bytes, input, out, n, t[2].len - 1, as<int>(t[2]), as<int>(t[2]) + 1, stream);
        // Keys alone, in no order and with any of the ties, which is its fastest.
        if (operation == "topk") {
            namespace execution = cuda::execution;
            auto loosest =
                execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
            return cub::DeviceTopK::MaxKeys(
                scratch, bytes, input, out, n, static_cast<int>(t[1].len),
                cuda::std::execution::env{cuda::stream_ref{stream}, loosest});
        }
    }
    return cudaErrorNotSupported;
}

// Even bins span 0 to 1 for floats, and one value each for integers.
template <class T>
static int count(Call call) {
    auto [operation, t, stream, scratch, bytes] = call;
    using Level = std::conditional_t<std::is_integral_v<T>, int, T>;
    const int n = t[0].len, levels = t[1].len + 1;

    if (operation == "histogram") {
        const Level high = std::is_integral_v<T> ? t[1].len : 1;
        return cub::DeviceHistogram::HistogramEven(
            scratch, bytes, as<T>(t[0]), as<int>(t[1]), levels, Level{0}, high, n, stream);
    }
    if constexpr (!std::is_integral_v<T>) {
        if (operation == "histogram-edges")
            return cub::DeviceHistogram::HistogramRange(
                scratch, bytes, as<T>(t[0]), as<int>(t[1]), levels, as<T>(t[2]), n, stream);
    }
    return cudaErrorNotSupported;
}

// Each family is compiled only for the types that some case gives it.
template <class T>
static int of_type(Call call) {
    int code = cudaErrorNotSupported;
    const auto attempt = [&](int (*family)(Call)) { code = code == cudaErrorNotSupported ? family(call) : code; };
    if constexpr (!is_one_of<T, uint16_t, uint32_t, uint64_t>) attempt(aggregate<T>);
    if constexpr (is_one_of<T, uint8_t, uint16_t, uint32_t, uint64_t>) attempt(compact<T>);
    if constexpr (is_one_of<T, uint8_t, uint32_t, uint64_t, bf16, float, double>) attempt(order<T>);
    if constexpr (is_one_of<T, uint8_t, int16_t, int32_t, float, double>) attempt(count<T>);
    return code;
}

extern "C" int enqueue(const char* name, const Tensor* t, cudaStream_t stream, void* scratch, size_t* bytes) {
    const std::string_view whole = name, type = whole.substr(whole.find('/') + 1);
    const Call call{whole.substr(0, whole.find('/')), t, stream, scratch, *bytes};
    const int n = t[0].len;

    if (whole == "select/f32")
        return cub::DeviceSelect::If(
            scratch, *bytes, as<float>(t[0]), as<float>(t[1]), as<int>(t[2]), n, BelowHalf{}, stream);
    if (whole == "scan/u32")
        return cub::DeviceScan::InclusiveSum(scratch, *bytes, as<uint32_t>(t[0]), as<uint32_t>(t[1]), n, stream);

    if (type == "u8") return of_type<uint8_t>(call);
    if (type == "u16") return of_type<uint16_t>(call);
    if (type == "u32") return of_type<uint32_t>(call);
    if (type == "u64") return of_type<uint64_t>(call);
    if (type == "i16") return of_type<int16_t>(call);
    if (type == "i32") return of_type<int32_t>(call);
    if (type == "i64") return of_type<int64_t>(call);
    if (type == "bf16") return of_type<bf16>(call);
    if (type == "f32") return of_type<float>(call);
    if (type == "f64") return of_type<double>(call);
    return cudaErrorNotSupported;
}
