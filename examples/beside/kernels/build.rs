fn main() -> std::process::ExitCode {
    warpwright_build::build_script()
}
