//! Generates the messages and services from `schema/`, with no need for `protoc`.

#[cfg(feature = "wire")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=schema");
    let files =
        ["agent.proto", "masters.proto", "operator.proto", "raft.proto", "repair.proto", "state.proto"];
    tonic_prost_build::configure()
        .build_transport(false)
        .codec_path("crate::net::Codec")
        .bytes(".")
        .btree_map(".")
        .skip_debug([".brine.v1.Greeting"])
        .skip_debug([".brine.v1.LogInRequest", ".brine.v1.LoggedIn", ".brine.v1.LogOutRequest"])
        .compile_fds(protox::compile(files, ["schema"])?)?;
    Ok(())
}

#[cfg(not(feature = "wire"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
