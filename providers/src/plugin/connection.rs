//! The gRPC calls to a provider's process.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use prost::bytes::Bytes;
use tokio::runtime::Handle;
use tonic::client::Grpc;
use tonic::codegen::http::uri::{PathAndQuery, Uri};
use tonic::{Code, Request, Status};

use super::channel::Channel;
use super::codec::Verbatim;
use super::output::Output;
use super::process::Process;
use super::wire::proto;
use crate::CallFailure;

/// The most that gRPC for Go will send.
const LARGEST_MESSAGE: usize = i32::MAX as usize;
/// How long a broken connection may precede the end of its process, and still be called a crash.
const CRASH_DELAY: Duration = Duration::from_secs(1);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// A longer sixth field in a handshake is a certificate. Old plugins put other things there.
const LONGEST_EXTRA: usize = 50;
/// How a message with no fields is encoded.
const NOTHING: Vec<u8> = Vec::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Five,
    Six,
}

impl Protocol {
    pub(super) fn number(self) -> u8 {
        match self {
            Self::Five => 5,
            Self::Six => 6,
        }
    }

    /// This protocol's name for a call of protocol 6.
    fn call_name(self, call: &str) -> &str {
        match (self, call) {
            (Self::Five, "GetProviderSchema") => "GetSchema",
            (Self::Five, "ValidateProviderConfig") => "PrepareProviderConfig",
            (Self::Five, "ConfigureProvider") => "Configure",
            (Self::Five, "ValidateResourceConfig") => "ValidateResourceTypeConfig",
            (Self::Five, "ValidateDataResourceConfig") => "ValidateDataSourceConfig",
            (Self::Five, "StopProvider") => "Stop",
            _ => call,
        }
    }
}

/// The first line that a provider prints: `1|PROTOCOL|unix|SOCKET|grpc|`.
pub(super) struct Handshake {
    pub protocol: Protocol,
    socket: PathBuf,
}

impl Handshake {
    pub(super) fn parse(line: &str) -> Result<Self, String> {
        let fields: Vec<_> = line.trim().split('|').collect();
        let ["1", version, network, address, ref optional @ ..] = fields[..] else {
            return Err(format!(
                "it printed {line:?} where a provider prints its handshake"
            ));
        };
        let protocol = match version {
            "5" => Protocol::Five,
            "6" => Protocol::Six,
            _ => {
                return Err(format!(
                    "it speaks protocol {version}, and pravo speaks 5 and 6"
                ));
            }
        };
        let transport = optional.first().copied().unwrap_or("netrpc");
        if (network, transport) != ("unix", "grpc") {
            return Err(format!(
                "it offers {transport} over {network}, and pravo needs grpc over a Unix socket"
            ));
        }
        if optional
            .get(1)
            .is_some_and(|field| field.len() > LONGEST_EXTRA)
        {
            return Err("it insists on TLS, which pravo does not use with providers".to_owned());
        }
        Ok(Self {
            protocol,
            socket: address.into(),
        })
    }

    pub(super) async fn connect(&self, runtime: Handle) -> Result<Channel, String> {
        let connected = Channel::connect(&self.socket, runtime).await;
        connected.map_err(|error| format!("cannot connect to {}: {error}", self.socket.display()))
    }
}

pub(super) struct Connection {
    process: Process,
    protocol: Protocol,
    client: Grpc<Channel>,
}

impl Connection {
    pub(super) fn new(process: Process, protocol: Protocol, channel: Channel) -> Self {
        let origin = Uri::from_static("http://localhost");
        let client = Grpc::with_origin(channel, origin).max_decoding_message_size(LARGEST_MESSAGE);
        tokio::spawn(drain_printed(client.clone(), Arc::clone(process.output())));
        Self {
            process,
            protocol,
            client,
        }
    }

    pub(super) fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Makes the call that protocol 6 names `call`.
    pub(super) fn call<A: Message + Default>(
        &self,
        call: &str,
        request: impl Message,
    ) -> impl Future<Output = Result<A, CallFailure>> {
        self.call_encoded(call, request.encode_to_vec())
    }

    pub(super) async fn call_encoded<A: Message + Default>(
        &self,
        call: &str,
        request: Vec<u8>,
    ) -> Result<A, CallFailure> {
        let response = self.unary(self.path(call), request).await;
        self.decode(call, response).await
    }

    /// Like [`Connection::call`], with an empty answer from a provider older than the call.
    pub(super) async fn call_if_implemented<A: Message + Default>(
        &self,
        call: &str,
    ) -> Result<A, CallFailure> {
        match self.unary(self.path(call), NOTHING).await {
            Err(status) if status.code() == Code::Unimplemented => Ok(A::default()),
            response => self.decode(call, response).await,
        }
    }

    pub(super) async fn shutdown(&self) {
        let polite = async {
            // The provider may be gone before it has answered.
            let path = "/plugin.GRPCController/Shutdown".to_owned();
            let _ = self.unary(path, NOTHING).await;
            self.process.wait(SHUTDOWN_GRACE).await
        };
        if !matches!(
            tokio::time::timeout(SHUTDOWN_GRACE, polite).await,
            Ok(Some(_))
        ) {
            self.process.kill();
            self.process.wait(SHUTDOWN_GRACE).await;
        }
    }

    fn path(&self, call: &str) -> String {
        format!(
            "/tfplugin{}.Provider/{}",
            self.protocol.number(),
            self.protocol.call_name(call)
        )
    }

    async fn unary(&self, path: String, request: Vec<u8>) -> Result<Bytes, Status> {
        let path =
            PathAndQuery::try_from(path).map_err(|error| Status::internal(error.to_string()))?;
        let _open = self.process.open_call();
        let mut client = self.client.clone();
        client
            .ready()
            .await
            .map_err(|_| Status::unavailable("the connection to it has closed"))?;
        Ok(client
            .unary(Request::new(request), path, Verbatim)
            .await?
            .into_inner())
    }

    async fn decode<A: Message + Default>(
        &self,
        call: &str,
        response: Result<Bytes, Status>,
    ) -> Result<A, CallFailure> {
        let decode = |bytes| A::decode(bytes).map_err(|error| Status::internal(error.to_string()));
        match response.and_then(decode) {
            Ok(response) => Ok(response),
            Err(status) => Err(self.failure(call, status).await),
        }
    }

    async fn failure(&self, call: &str, status: Status) -> CallFailure {
        let is_unimplemented = status.code() == Code::Unimplemented;
        let exit = if is_unimplemented {
            None
        } else {
            self.process.wait(CRASH_DELAY).await
        };
        CallFailure {
            call: self.protocol.call_name(call).to_owned(),
            reason: if status.message().is_empty() {
                status.code().description()
            } else {
                status.message()
            }
            .to_owned(),
            exit,
            stderr: self.process.output().last_lines(),
        }
    }
}

/// What a provider prints after the handshake comes over this stream. Unread, it blocks the provider.
async fn drain_printed(mut client: Grpc<Channel>, output: Arc<Output>) -> Option<()> {
    client.ready().await.ok()?;
    let path = PathAndQuery::from_static("/plugin.GRPCStdio/StreamStdio");
    let mut stream = client
        .server_streaming(Request::new(NOTHING), path, Verbatim)
        .await
        .ok()?
        .into_inner();
    loop {
        let printed = proto::Printed::decode(stream.message().await.ok()??).ok()?;
        String::from_utf8_lossy(&printed.data)
            .lines()
            .for_each(|line| output.log(line));
    }
}
