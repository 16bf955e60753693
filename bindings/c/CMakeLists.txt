# Builds the shared library with Cargo, and installs it with its headers and a package for `find_package(warpwright)`.
cmake_minimum_required(VERSION 3.18)

file(STRINGS ../Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(warpwright VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_program(CARGO cargo REQUIRED)
get_filename_component(bindings "${PROJECT_SOURCE_DIR}" DIRECTORY)
set(WARPWRIGHT_TARGET_DIR "${bindings}/target" CACHE PATH "Where Cargo builds")

# Cargo knows what is stale, so it runs on every build.
add_custom_target(
    library ALL
    COMMAND "${CARGO}" build --release --locked --package warpwright-c --target-dir "${WARPWRIGHT_TARGET_DIR}"
    WORKING_DIRECTORY "${bindings}"
    USES_TERMINAL VERBATIM)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/warpwright")
configure_package_config_file(
    cmake/warpwright-config.cmake.in warpwright-config.cmake
    INSTALL_DESTINATION "${package_dir}"
    PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(warpwright-config-version.cmake COMPATIBILITY SameMinorVersion)

install(PROGRAMS "${WARPWRIGHT_TARGET_DIR}/release/libwarpwright_c.so" TYPE LIB RENAME libwarpwright.so)
install(FILES include/warpwright.h include/warpwright.hpp TYPE INCLUDE)
install(
    FILES "${PROJECT_BINARY_DIR}/warpwright-config.cmake" "${PROJECT_BINARY_DIR}/warpwright-config-version.cmake"
    DESTINATION "${package_dir}")
