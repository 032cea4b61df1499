//! HTTP as registries and mirrors need it: proxies, time limits, retries, and errors that hold no
//! credential.

use std::env;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;

use super::error::Problem;
use super::token::{self, Tokens};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest silence. A download as a whole may take any time.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_DOCUMENT: u64 = 64 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_times(3);

/// A client for one server and whatever it links to.
#[derive(Clone)]
pub(super) struct Web {
    /// Neither a link nor a redirect may lead from HTTPS to plain HTTP.
    https_only: bool,
    /// For the protocol's own documents. What they link to is often on another host.
    token: Option<String>,
    direct: Arc<OnceLock<Client>>,
    proxied: Arc<OnceLock<Client>>,
}

/// An answer whose body is still arriving.
pub(super) struct Body {
    url: Url,
    response: Response,
}

impl Web {
    /// The client for a server that the user named, and the server's URL with a final slash.
    pub(super) fn open(base: &str, tokens: &Tokens) -> Result<(Self, Url), Problem> {
        // The text is not repeated: if it does not parse, its password cannot be left out.
        let mut url = Url::parse(base).map_err(|error| Problem::Server(error.to_string()))?;
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(&url)) {
            let reason = "it must start with https://, or with http:// on this machine";
            return Err(Problem::Server(reason.to_owned()));
        }
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        let web = Self::anonymous(&url).with_token(token::find(&url, tokens));
        Ok((web, url))
    }

    /// A client that sends no token, and allows plain HTTP if `url` has it.
    pub(super) fn anonymous(url: &Url) -> Self {
        Self {
            https_only: url.scheme() == "https",
            token: None,
            direct: Arc::default(),
            proxied: Arc::default(),
        }
    }

    pub(super) fn with_token(self, token: Option<String>) -> Self {
        Self { token, ..self }
    }

    /// One attempt; see [`retrying`].
    pub(super) async fn get(&self, url: &Url) -> Result<Body, Problem> {
        self.send(url, None).await
    }

    async fn send(&self, url: &Url, token: Option<&str>) -> Result<Body, Problem> {
        let mut request = self.request(url)?;
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        Body::of(url, Self::response(url, request).await?)
    }

    pub(super) fn request(&self, url: &Url) -> Result<RequestBuilder, Problem> {
        Ok(self.client(url)?.get(url.clone()))
    }

    /// Sends a request for `url`. Any status counts as an answer.
    pub(super) async fn response(url: &Url, request: RequestBuilder) -> Result<Response, Problem> {
        request.send().await.map_err(|error| {
            let hint = proxy_variable(url).map(|name| format!(" ({name} is set)"));
            // A server that was reached and hung up. The other failures would only recur.
            let hung_up = error.is_request() && !error.is_connect() && !error.is_timeout();
            Problem::Network {
                url: printable(url),
                reason: cause(&error.without_url()) + &hint.unwrap_or_default(),
                retry_after: hung_up.then_some(Duration::ZERO),
            }
        })
    }

    /// A small file that a document links to.
    pub(super) async fn file(&self, url: &Url) -> Result<Vec<u8>, Problem> {
        Ok(self.read(url, None).await?.1)
    }

    /// A document of the protocol: the URL that it came from, one of its headers, and its body.
    pub(super) async fn with_header(
        &self,
        url: &Url,
        name: &str,
    ) -> Result<(Url, Option<String>, Vec<u8>), Problem> {
        let (response, body) = self.read(url, self.token.as_deref()).await?;
        let header = response.headers().get(name);
        let header = header.and_then(|value| Some(value.to_str().ok()?.to_owned()));
        Ok((response.url().clone(), header, body))
    }

    /// The answer and its body. Links start from the answer's URL, which is that after redirects.
    async fn read(&self, url: &Url, token: Option<&str>) -> Result<(Response, Vec<u8>), Problem> {
        retrying(|| async {
            let mut body = self.send(url, token).await?;
            let bytes = body.bytes_within(LARGEST_DOCUMENT).await?;
            Ok((body.response, bytes))
        })
        .await
    }

    /// `speaker` is what the server should be, such as "registry".
    pub(super) async fn json<T: DeserializeOwned>(
        &self,
        url: &Url,
        speaker: &str,
    ) -> Result<(Url, T), Problem> {
        let (response, body) = self.read(url, self.token.as_deref()).await?;
        let url = response.url().clone();
        match serde_json::from_slice(&body) {
            Ok(document) => Ok((url, document)),
            Err(error) => {
                let reason = format!("the answer is not a {speaker}'s: {error}");
                Err(invalid(&url, &reason))
            }
        }
    }

    fn client(&self, url: &Url) -> Result<&Client, Problem> {
        // It fails only if the process has chosen already.
        #[expect(deprecated, reason = "the other provider needs CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("pravo/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .https_only(self.https_only);
        let mut cell = &self.proxied;
        if bypasses_proxy(url) {
            (builder, cell) = (builder.no_proxy(), &self.direct);
        }
        if let Some(client) = cell.get() {
            return Ok(client);
        }
        let client = builder.build();
        let client = client.map_err(|error| invalid(url, &cause(&error)))?;
        Ok(cell.get_or_init(|| client))
    }
}

impl Body {
    /// Fails unless the status is one of success.
    pub(super) fn of(url: &Url, response: Response) -> Result<Self, Problem> {
        let (status, url) = (response.status(), url.clone());
        match status {
            _ if status.is_success() => Ok(Self { url, response }),
            StatusCode::NOT_FOUND => Err(Problem::NotFound {
                url: printable(&url),
            }),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Problem::Refused {
                url: printable(&url),
                status: status.to_string(),
            }),
            _ => Err(Problem::Network {
                url: printable(&url),
                reason: format!("the server answered {status}"),
                retry_after: retry_after(&response),
            }),
        }
    }

    /// Gives `take` each piece of the body, unless the whole has more bytes than `limit`.
    pub(super) async fn read_within(
        &mut self,
        limit: u64,
        mut take: impl FnMut(&[u8]) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let (announced, mut size) = (self.length().unwrap_or_default(), 0);
        while let Some(chunk) = self.chunk().await? {
            size += chunk.as_ref().len() as u64;
            if size.max(announced) > limit {
                let reason = format!("it is larger than the limit of {} MiB", limit >> 20);
                return Err(invalid(&self.url, &reason));
            }
            take(chunk.as_ref())?;
        }
        Ok(())
    }

    /// The whole body, unless it has more bytes than `limit`.
    pub(super) async fn bytes_within(&mut self, limit: u64) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        let keep = |piece: &[u8]| {
            bytes.extend_from_slice(piece);
            Ok(())
        };
        self.read_within(limit, keep).await?;
        Ok(bytes)
    }

    pub(super) fn length(&self) -> Option<u64> {
        self.response.content_length()
    }

    pub(super) async fn chunk(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, Problem> {
        let chunk = self.response.chunk().await;
        chunk.map_err(|error| Problem::Network {
            url: printable(&self.url),
            reason: cause(&error.without_url()),
            retry_after: Some(Duration::ZERO),
        })
    }
}

/// Tries again after a busy server, or an answer that broke off.
pub(super) async fn retrying<T, Attempt: Future<Output = Result<T, Problem>>>(
    attempt: impl FnMut() -> Attempt,
) -> Result<T, Problem> {
    let pause = |problem: &Problem, usual: Option<Duration>| match problem {
        Problem::Network { retry_after, .. } => Some(usual?.max((*retry_after)?)),
        _ => None,
    };
    attempt.retry(RETRIES).adjust(pause).await
}

/// `None` if the failure will last, or the server asks for more patience than a person has.
fn retry_after(response: &Response) -> Option<Duration> {
    let status = response.status().as_u16();
    let header = response.headers().get(RETRY_AFTER);
    let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
    let pause = Duration::from_secs(seconds.unwrap_or(0));
    (matches!(status, 408 | 429 | 500 | 502..) && pause <= LONGEST_PAUSE).then_some(pause)
}

pub(super) fn join(base: &Url, link: &str) -> Result<Url, Problem> {
    base.join(link)
        .map_err(|error| invalid(base, &format!("it has a link that is no URL: {error}")))
}

/// A URL without its password and its query, either of which may be a credential.
pub(super) fn printable(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(super) fn invalid(url: &Url, reason: &str) -> Problem {
    Problem::Network {
        url: printable(url),
        reason: reason.to_owned(),
        retry_after: None,
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// To a proxy these names would mean its own machine.
fn bypasses_proxy(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// The variable that may have sent a request for `url` through a proxy.
#[expect(
    clippy::disallowed_methods,
    reason = "the HTTP client reads the same variables"
)]
fn proxy_variable(url: &Url) -> Option<String> {
    let names = [url.scheme(), "all"].map(|scheme| format!("{scheme}_proxy"));
    (names.into_iter())
        .flat_map(|name| [name.to_uppercase(), name])
        .find(|name| env::var_os(name).is_some_and(|value| !value.is_empty()))
        .filter(|_| !bypasses_proxy(url))
}

/// The innermost cause is the one that says what happened.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
