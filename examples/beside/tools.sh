# Source this in bash. It installs what both examples need besides Rust, with micromamba, and tells cutile's build of it.
tools=$(realpath -m "$(dirname "${BASH_SOURCE[0]}")/../../target/ci/beside")
[ -d "$tools" ] || micromamba create -y -q -p "$tools" -c conda-forge mesa-lavapipe libvulkan-loader \
    libclang cuda-version=13.0 cuda-cudart-dev cuda-driver-dev cuda-crt-dev_linux-64 libcurand-dev

# cutile's bindings are generated from CUDA's headers.
export CUDA_TOOLKIT_PATH=$tools/targets/x86_64-linux LIBCLANG_PATH=$tools/lib
export BINDGEN_EXTRA_CLANG_ARGS="-isystem $(gcc -print-file-name=include)"
