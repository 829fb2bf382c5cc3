fn main() -> std::process::ExitCode {
    seggate::run()
}
