// CUB's calls behind one C function. With no scratch, it only reports how much the call needs.

#include <cub/cub.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda_bf16.h>
#include <string_view>

struct Tensor {
    void* address;
    size_t len;
    size_t width;
};

template <class T>
static T* as(const Tensor& tensor) { return static_cast<T*>(tensor.address); }

struct Widen {
    __device__ float operator()(__nv_bfloat16 value) const { return __bfloat162float(value); }
};

struct WideningPlus {
    template <class A, class B>
    __device__ float operator()(A a, B b) const { return static_cast<float>(a) + static_cast<float>(b); }
};

struct BelowHalf {
    __device__ bool operator()(float value) const { return value < 0.5f; }
};

// With an even number of passes, the result is in the buffer that it started in.
template <class T>
static int sort_keys(const Tensor* t, cudaStream_t stream, void* scratch, size_t* bytes) {
    cub::DoubleBuffer<T> keys(as<T>(t[0]), as<T>(t[1]));
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, static_cast<int>(t[0].len), 0, 8 * sizeof(T), stream);
}

extern "C" int enqueue(const char* name, const Tensor* t, cudaStream_t stream, void* scratch, size_t* bytes) {
    const std::string_view operation = name;
    // CUB is fastest with 32-bit lengths.
    const int n = static_cast<int>(t[0].len);

    if (operation == "sum/f32")
        return cub::DeviceReduce::Sum(scratch, *bytes, as<float>(t[0]), as<float>(t[1]), n, stream);
    if (operation == "sum/bf16")
        return cub::DeviceReduce::Reduce(
            scratch, *bytes, as<__nv_bfloat16>(t[0]), as<float>(t[1]), n, WideningPlus{}, 0.0f, stream);
    if (operation == "sum/bf16/transform")
        return cub::DeviceReduce::TransformReduce(
            scratch, *bytes, as<__nv_bfloat16>(t[0]), as<float>(t[1]), n, cuda::std::plus<>{}, Widen{}, 0.0f, stream);
    if (operation == "argmax/f32")
        return cub::DeviceReduce::ArgMax(
            scratch, *bytes, as<float>(t[0]), as<float>(t[2]), as<int64_t>(t[1]), n, stream);

    if (operation == "scan/u32")
        return cub::DeviceScan::InclusiveSum(scratch, *bytes, as<uint32_t>(t[0]), as<uint32_t>(t[1]), n, stream);
    if (operation == "scan/f32")
        return cub::DeviceScan::InclusiveSum(scratch, *bytes, as<float>(t[0]), as<float>(t[1]), n, stream);
    if (operation == "scan/i64")
        return cub::DeviceScan::InclusiveSum(scratch, *bytes, as<int64_t>(t[0]), as<int64_t>(t[1]), n, stream);
    if (operation == "select/f32")
        return cub::DeviceSelect::If(
            scratch, *bytes, as<float>(t[0]), as<float>(t[1]), as<int>(t[2]), n, BelowHalf{}, stream);
    if (operation == "run-length/u32")
        return cub::DeviceRunLengthEncode::Encode(
            scratch, *bytes, as<uint32_t>(t[0]), as<uint32_t>(t[1]), as<uint32_t>(t[2]), as<int>(t[3]), n, stream);
    if (operation == "reduce-by-key/f32")
        return cub::DeviceReduce::ReduceByKey(
            scratch, *bytes, as<uint32_t>(t[0]), as<uint32_t>(t[1]), as<float>(t[4]), as<float>(t[2]), as<int>(t[3]),
            cuda::std::plus<>{}, n, stream);

    if (operation == "sort/u32") return sort_keys<uint32_t>(t, stream, scratch, bytes);
    if (operation == "sort/f32") return sort_keys<float>(t, stream, scratch, bytes);
    if (operation == "sort/u64") return sort_keys<uint64_t>(t, stream, scratch, bytes);
    if (operation == "sort-pairs/u32") {
        cub::DoubleBuffer<uint32_t> keys(as<uint32_t>(t[0]), as<uint32_t>(t[2]));
        cub::DoubleBuffer<uint32_t> values(as<uint32_t>(t[1]), as<uint32_t>(t[3]));
        return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, values, n, 0, 32, stream);
    }
    // Keys alone, in no order and with any of the ties, which is its fastest.
    if (operation == "topk/f32") {
        namespace execution = cuda::execution;
        auto loosest = execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
        return cub::DeviceTopK::MaxKeys(
            scratch, *bytes, as<float>(t[0]), as<float>(t[1]), n, static_cast<int>(t[1].len),
            cuda::std::execution::env{cuda::stream_ref{stream}, loosest});
    }

    // Its counts have 32 bits, which is its fastest.
    const int levels = static_cast<int>(t[1].len) + 1;
    if (operation == "histogram/u8")
        return cub::DeviceHistogram::HistogramEven(
            scratch, *bytes, as<uint8_t>(t[0]), as<int>(t[1]), levels, 0, 256, n, stream);
    if (operation == "histogram/f32")
        return cub::DeviceHistogram::HistogramEven(
            scratch, *bytes, as<float>(t[0]), as<int>(t[1]), levels, 0.0f, 1.0f, n, stream);
    return cudaErrorNotSupported;
}
