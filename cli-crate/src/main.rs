//! The `warpwright` command.

fn main() -> std::process::ExitCode {
    warpwright_cli::main()
}
