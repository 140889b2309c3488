fn main() -> std::process::ExitCode {
    cadenza::cadenza_main()
}
