//! `pravo serve`: the states below one location, as pages for a browser.
//!
//! Pages are whole HTML, written by `maud`, which escapes all that it is given. One small script
//! fetches a live page again and patches it in place. What a page says is decided in `workspace`.

mod guard;
mod pages;
mod route;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};

use self::guard::{Guard, Refusal};
use self::pages::Site;
use self::route::Route;
use crate::escape::harmless;
use crate::graph::{Addr, Language};
use crate::state::{Record, StoredNode};
use crate::workspace::StateTree;
use crate::world::World;

const STYLE: &str = include_str!("assets/style.css");
const SCRIPT: &str = include_str!("assets/live.js");

/// Every reply has these. The token is in the URL, so no link may pass that on.
const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
         img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

/// A failure to accept is mostly a lack of file descriptors, which takes a moment to pass.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Writes values in a root's language, with every secret masked. The pages have no other way to
/// show one.
pub trait Notation {
    fn record(&self, addr: &Addr, record: &Record, language: Language) -> String;

    /// The lines of the difference between two revisions of a node, with the paths that are secret
    /// in its newest record masked too.
    fn difference(
        &self,
        revisions: [&StoredNode; 2],
        newest_secrets: &[String],
        language: Language,
    ) -> Vec<(Edit, String)>;
}

/// What happens to one line of a difference.
#[derive(Clone, Copy)]
pub enum Edit {
    None,
    Added,
    Removed,
    Changed,
}

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    guard: Guard,
    site: Site,
}

impl Server {
    pub async fn bind(
        address: SocketAddr,
        tree: StateTree,
        notation: Rc<dyn Notation>,
        world: &dyn World,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self {
            address: listener.local_addr()?,
            guard: Guard::new(world),
            site: Site { tree, notation },
            listener,
        })
    }

    /// Whoever has this can read the pages.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.guard.home())
    }

    /// Every connection is served on this thread, so all pages share what has been read.
    pub async fn run(&self) -> Infallible {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => connections.push(self.serve(stream)),
                    Err(error) => {
                        tracing::info!("a connection was not accepted: {error}");
                        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    }
                },
                Some(()) = connections.next() => {}
            }
        }
    }

    async fn serve(&self, stream: TcpStream) {
        let service = service_fn(async |request| Ok::<_, Infallible>(self.answer(request).await));
        let mut builder = http1::Builder::new();
        // With a timer, a connection that sends no request is closed.
        builder.timer(TokioTimer::new());
        if let Err(error) = builder
            .serve_connection(TokioIo::new(stream), service)
            .await
        {
            tracing::debug!("a connection ended: {error}");
        }
    }

    async fn answer<B>(&self, request: Request<B>) -> Response<String> {
        let name = match self.guard.admit(&request) {
            Ok(name) => name,
            Err(refusal) => return self.refuse(refusal),
        };
        match name {
            "style.css" => reply(StatusCode::OK, "text/css; charset=utf-8", STYLE),
            "live.js" => reply(StatusCode::OK, "text/javascript; charset=utf-8", SCRIPT),
            _ => {
                let route = Route::parse(name, request.uri().query().unwrap_or_default());
                let (status, page) = Box::pin(self.site.page(route)).await;
                // Escaped text could still hide a character, or reverse a command that is copied.
                reply(
                    status,
                    "text/html; charset=utf-8",
                    &harmless(&page.into_string()),
                )
            }
        }
    }

    fn refuse(&self, refusal: Refusal) -> Response<String> {
        let (status, text, header) = match refusal {
            Refusal::OtherHost => (
                StatusCode::FORBIDDEN,
                "pravo answers only as localhost.\n",
                None,
            ),
            Refusal::NoToken => (
                StatusCode::UNAUTHORIZED,
                "Open the whole URL that \"pravo serve\" printed. It is new at each start.\n",
                None,
            ),
            Refusal::NotARead => (
                StatusCode::METHOD_NOT_ALLOWED,
                "pravo serve only reads.\n",
                Some((header::ALLOW, "GET, HEAD".to_owned())),
            ),
            Refusal::NoFinalSlash => (
                StatusCode::FOUND,
                "",
                Some((header::LOCATION, self.guard.home())),
            ),
        };
        let mut response = reply(status, "text/plain; charset=utf-8", text);
        let header =
            header.and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
        response.headers_mut().extend(header);
        response
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: &str) -> Response<String> {
    let mut response = Response::new(body.to_owned());
    *response.status_mut() = status;
    let headers = HEADERS
        .into_iter()
        .chain([(header::CONTENT_TYPE, content_type)]);
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
