# Builds the tests as a user would, against an installed package.
cmake_minimum_required(VERSION 3.18)
project(warpwright_tests LANGUAGES C CXX)

find_package(warpwright 0.1 REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# Warnings in our own headers must show too.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
link_libraries(warpwright::warpwright m Threads::Threads)

add_executable(operations operations.c)
add_executable(errors errors.c)
add_executable(wrapper wrapper.cpp)
