//! The HTTP/2 connection that carries the calls to a provider's process.
//!
//! It has no TLS. The socket lies in a directory that only this user can enter. Tonic's own channel
//! is made for balancing among servers, and passes every call through one more task.

use std::io;
use std::path::Path;
use std::task::{Context, Poll};

use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::runtime::Handle;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service};

/// Clones share the connection. It is not opened again if it breaks. That means that the process has
/// ended or has broken the protocol, and either way its calls in flight have failed the run.
#[derive(Clone)]
pub(super) struct Channel(SendRequest<Body>);

impl Channel {
    /// The connection is driven by `runtime`.
    pub(super) async fn connect(socket: &Path, runtime: Handle) -> io::Result<Self> {
        let stream = UnixStream::connect(socket).await?.into_std()?;
        let stream = {
            let _entered = runtime.enter();
            TokioIo::new(UnixStream::from_std(stream)?)
        };
        let handshake = http2::handshake(On(runtime.clone()), stream);
        let (requests, connection) = handshake.await.map_err(io::Error::other)?;
        runtime.spawn(async {
            if let Err(error) = connection.await {
                tracing::debug!("the connection to a provider broke: {error:?}");
            }
        });
        Ok(Self(requests))
    }
}

impl Service<Request<Body>> for Channel {
    type Response = Response<Incoming>;
    type Error = hyper::Error;
    type Future = BoxFuture<Self::Response, Self::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}

/// Runs a connection's tasks on one runtime.
#[derive(Clone)]
struct On(Handle);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for On {
    fn execute(&self, task: F) {
        self.0.spawn(task);
    }
}
