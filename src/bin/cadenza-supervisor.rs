fn main() -> std::process::ExitCode {
    cadenza::supervisor_main()
}
