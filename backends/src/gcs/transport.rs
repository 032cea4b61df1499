//! The HTTP client that `object_store` is given to send its requests.
//!
//! `object_store` hides the status, the error code and the date of a reply, and sends a token even
//! when told to send none. So this client authorises requests and checks replies itself. It reports
//! a failure as a [`RequestError`], which [`errors::classify`] later recovers from the error of
//! `object_store`.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, DATE};
use http::{HeaderMap, Method, Response};
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::redirect;

use super::credentials::CredentialChain;
use super::xml::{is_whole_listing, without_odd_names};
use super::{GcsSettings, errors};
use crate::Error;
use crate::remote::{CredentialCache, Remote, RequestError, causes, content_md5};

#[derive(Clone)]
pub(super) struct Transport {
    client: reqwest::Client,
    remote: Arc<Remote>,
    credentials: Option<Arc<CredentialCache<CredentialChain>>>,
}

impl Transport {
    pub(super) async fn open(settings: &GcsSettings, remote: Arc<Remote>) -> Result<Self, Error> {
        // Google's library uses the process's default TLS provider, so one must be installed. An
        // error here only means that one already is.
        #[expect(deprecated, reason = "the other provider needs CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // This client is built before the credentials are loaded. Where no client can be built,
        // this gives an error, and Google's library would panic.
        let client = reqwest::Client::builder()
            .user_agent(concat!("pravo/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .build()
            .map_err(|error| remote.error("", &RequestError::NotSent(causes(&error))))?;
        let credentials = if settings.anonymous {
            None
        } else {
            let (file, client) = (settings.credentials.clone(), client.clone());
            let loaded = CredentialCache::load(CredentialChain { file, client }).await;
            Some(loaded.map_err(|cause| remote.no_credentials(cause))?)
        };
        Ok(Self {
            client,
            remote,
            credentials,
        })
    }

    async fn authorisation(&self) -> Result<HeaderMap, RequestError> {
        let Some(cache) = &self.credentials else {
            return Ok(HeaderMap::new());
        };
        let current = cache.fresh().await?;
        let headers = async { current.headers().await.map_err(RequestError::RenewalFailed) };
        self.remote.with_timeout(0, headers).await.map_err(|error| {
            cache.reject();
            RequestError::RenewalFailed(error.to_string())
        })
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, RequestError> {
        let (mut head, body) = request.into_parts();
        let is_listing = (head.uri.query()).is_some_and(|query| query.contains("list-type="));
        head.headers.remove(AUTHORIZATION);
        head.headers.extend(self.authorisation().await?);
        let body = body.collect().await;
        let body = body.map_err(|error| RequestError::NotSent(causes(&error)))?;
        let body = body.to_bytes();

        let upload_bytes = body.len();
        let is_write = head.method == Method::PUT;
        let request = self.client.request(head.method, head.uri.to_string());
        let mut request = request.headers(head.headers);
        // Google checks a body only against a checksum that comes with it.
        if is_write {
            request = request.header("content-md5", content_md5(&body));
        }
        let sent = async {
            request
                .body(body)
                .send()
                .await
                .map_err(errors::from_http_client)
        };
        let mut reply = self.remote.with_timeout(upload_bytes, sent).await?;
        let (status, mut headers) = (reply.status(), reply.headers().clone());
        let date = headers.get(DATE).and_then(|date| date.to_str().ok());
        self.remote.observe(status.as_u16(), date);
        let mut body = self.download(&mut reply).await?;

        if !status.is_success() {
            let error = errors::from_reply(status.as_u16(), &String::from_utf8_lossy(&body));
            if let Some(cache) = &self.credentials
                && error.rejects_credentials()
            {
                cache.reject();
            }
            return Err(error);
        }
        if is_listing {
            let listing = String::from_utf8_lossy(&body);
            if !is_whole_listing(&listing) {
                let cause = "the server's reply is not a whole listing";
                return Err(RequestError::MalformedReply(cause.to_owned()));
            }
            body = without_odd_names(&listing).into_bytes();
        }
        // `object_store` requires this header, which a chunked reply does not have.
        headers.insert(CONTENT_LENGTH, body.len().into());
        let mut response = Response::new(body.into());
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }

    /// Reads the body of a reply. The timeout applies to each chunk, so a large body may take any
    /// time as long as it keeps arriving.
    async fn download(&self, reply: &mut reqwest::Response) -> Result<Vec<u8>, RequestError> {
        let mut body = Vec::new();
        loop {
            let next = async { reply.chunk().await.map_err(errors::from_http_client) };
            match self.remote.with_timeout(0, next).await? {
                Some(chunk) => body.extend_from_slice(&chunk),
                None => return Ok(body),
            }
        }
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let outcome = self.exchange(request).await;
        outcome.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Transport")
    }
}
