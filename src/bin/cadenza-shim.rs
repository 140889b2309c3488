fn main() -> std::process::ExitCode {
    cadenza::shim_main()
}
