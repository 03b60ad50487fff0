fn main() -> std::process::ExitCode {
    ssa_migrator::main()
}
