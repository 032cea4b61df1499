//! The generated code for the protocol's messages, which is kept in the repository.

use std::fs;
use std::path::Path;

#[test]
fn the_generated_messages_are_those_of_the_proto_file() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("proto");
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Calls go by path, so that one client serves both protocols.
    tonic_prost_build::configure()
        .build_client(false)
        .build_server(false)
        .out_dir(fresh)
        .compile_fds(protox::compile(["provider.proto"], [&sources]).unwrap())
        .unwrap();
    let [fresh, kept] = [fresh, &sources].map(|directory| directory.join("tfplugin6.rs"));
    assert!(
        fs::read_to_string(&fresh).unwrap() == fs::read_to_string(&kept).unwrap(),
        "copy {fresh:?} over {kept:?}"
    );
}
