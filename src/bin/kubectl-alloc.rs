fn main() -> std::process::ExitCode {
    cadenza::plugin_main()
}
