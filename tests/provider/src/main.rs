//! A protocol 6 provider that keeps its cloud in a directory, and misbehaves on request.
//! The README beside this package says how to ask.

mod cloud;
mod faults;
mod queries;
mod schema;
mod service;
mod thing;
mod wire;

use std::env;
use std::error::Error;
use std::path::PathBuf;

use tokio::net::UnixListener;
use tonic::transport::Server;
use tonic::{Request, Response, Status};

use wire::controller::Empty;
use wire::controller::grpc_controller_server::{GrpcController, GrpcControllerServer};
use wire::proto::provider_server::ProviderServer;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const LARGEST_MESSAGE: usize = 256 << 20;

struct Controller;

#[tonic::async_trait]
impl GrpcController for Controller {
    /// Like a real provider, it does not wait for its calls, nor even to answer this one.
    async fn shutdown(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        std::process::exit(0)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    if env::var("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Ok(MAGIC_COOKIE) {
        return Err("this is a provider, for pravo to start".into());
    }
    let directory = env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(env::temp_dir, PathBuf::from);
    // OpenTofu leaves the sockets of earlier runs in this directory, so the name must be a free one.
    let (listener, socket) = tempfile::Builder::new()
        .prefix("plugin")
        .make_in(directory, |path| UnixListener::bind(path))?
        .into_parts();
    println!("1|6|unix|{}|grpc|", socket.display());

    let connections = futures::stream::poll_fn(|context| {
        listener
            .poll_accept(context)
            .map_ok(|(stream, _)| stream)
            .map(Some)
    });
    Server::builder()
        .add_service(
            ProviderServer::new(service::Service::default())
                .max_decoding_message_size(LARGEST_MESSAGE),
        )
        .add_service(GrpcControllerServer::new(Controller))
        .serve_with_incoming(connections)
        .await?;
    Ok(())
}
