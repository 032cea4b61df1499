//! A stand-in for AWS on loopback, and sandboxes that can reach nothing else.

use std::net::SocketAddr;
use std::process::Command;

use crate::{Backend, Process, Sandbox, closed_endpoint, http, tools};

/// It holds its cloud in memory, and stops when it is dropped.
pub struct Moto {
    pub endpoint: String,
    address: SocketAddr,
    _server: Process,
}

impl Moto {
    pub fn start() -> Self {
        let (_, address) = http::listen();
        let endpoint = format!("http://{address}");
        let mut server = Process::spawn(
            Command::new(tools::program("moto_server"))
                .args(["--host", "127.0.0.1", "--port", &address.port().to_string()])
                .env_clear()
                .env("AWS_EC2_METADATA_DISABLED", "true")
                .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
                .env("PYTHONUNBUFFERED", "1"),
        );
        server.wait_for_output(&format!("Running on {endpoint}"));
        Self {
            endpoint,
            address,
            _server: server,
        }
    }

    /// Sets a tag of an EC2 object in us-east-1, as a person at the console would.
    #[track_caller]
    pub fn tag(&self, id: &str, key: &str, value: &str) {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", "CreateTags"), ("Version", "2016-11-15")])
            .extend_pairs([
                ("ResourceId.1", id),
                ("Tag.1.Key", key),
                ("Tag.1.Value", value),
            ])
            .finish();
        // moto checks no signature, and finds the service and the region in the credential.
        let head = format!(
            "POST / HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n\
             Content-Type: application/x-www-form-urlencoded\r\n\
             Authorization: AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/ec2/aws4_request, \
             SignedHeaders=host, Signature=0\r\n",
            self.address,
            body.len()
        );
        let reply = http::exchange(self.address, &head, body.as_bytes());
        let (status, reply) = (reply.and_then(|it| http::parse_reply(&it))).expect("moto answers");
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&reply));
    }

    /// A sandbox whose mirror has the AWS provider.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new(Backend::Directory);
        sandbox.set_variable("PRAVO_PLUGIN_DIR", tools::aws_plugins());
        sandbox.set_variable("AWS_ENDPOINT_URL", &self.endpoint);
        // Loopback bypasses a proxy, so these catch exactly the requests that must not be made.
        sandbox.set_variable("HTTP_PROXY", closed_endpoint());
        sandbox.set_variable("HTTPS_PROXY", closed_endpoint());
        sandbox
    }
}
