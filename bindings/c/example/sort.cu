// Fills a buffer with a kernel of its own, and then has Warpwright sort it in place, all on one stream.

#include <cuda_runtime.h>
#include <warpwright.hpp>

#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace ww = warpwright;

constexpr std::uint32_t length = 1 << 24;
constexpr std::uint32_t block_size = 256;

// Multiplying by an odd number permutes the numbers below a power of two, so each key occurs once.
__global__ void shuffled_keys(std::uint32_t *keys) {
    const std::uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    keys[index] = index * 2654435761u % length;
}

void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

int main() try {
    cudaStream_t stream;
    std::uint32_t *buffer;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&buffer, length * sizeof *buffer));

    // The stream puts the sort after the kernel, so the host need not wait between them.
    shuffled_keys<<<length / block_size, block_size, 0, stream>>>(buffer);
    check(cudaGetLastError());
    const ww::View keys(buffer, {length}, ww::gpu(0));
    ww::sort(keys, WW_ASCENDING, ww::Parts::whole(), keys, stream);

    std::vector<std::uint32_t> sorted(length);
    check(cudaMemcpyAsync(sorted.data(), buffer, length * sizeof *buffer, cudaMemcpyDeviceToHost, stream));
    ww::synchronize(ww::gpu(0), stream);
    ww::release_cached_memory(ww::gpu(0), stream);
    check(cudaFree(buffer));
    check(cudaStreamDestroy(stream));

    for (std::uint32_t index = 0; index < length; ++index) {
        if (sorted[index] != index) throw std::runtime_error("the keys are not in order");
    }
    std::printf("sorted %u keys\n", length);
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
