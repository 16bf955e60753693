cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "The GPUs to compile for. Later ones compile the PTX when they load it")
project(sort_example LANGUAGES CXX CUDA)

find_package(warpwright 0.1 REQUIRED)

add_executable(sort_example sort.cu)
target_compile_features(sort_example PRIVATE cuda_std_17)
target_link_libraries(sort_example PRIVATE warpwright::warpwright)
