#![expect(
    clippy::disallowed_macros,
    reason = "a build script talks to Cargo by printing"
)]

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["provider.proto"], ["proto"])?;
    // Calls go by path, so that one client serves both protocols.
    tonic_prost_build::configure()
        .build_client(false)
        .build_server(false)
        .compile_fds(descriptors)?;
    Ok(())
}
