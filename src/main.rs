fn main() -> std::process::ExitCode {
    fairq::cli::main()
}
