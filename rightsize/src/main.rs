//! The `rightsize` command.

fn main() -> std::process::ExitCode {
    rightsize::cli::main()
}
