//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::Context;
use super::metrics::Metrics;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Default)]
pub enum Standing {
    /// It has not yet reached the API server.
    #[default]
    Starting,
    Standby,
    /// It leads, and is listing what it must know first.
    Syncing,
    Leading(Arc<Context>),
}

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>, standing: watch::Receiver<Standing>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (metrics, standing) = (metrics.clone(), standing.clone());
        let service = service_fn(move |request: http::Request<_>| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &metrics, &standing.borrow())))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(Duration::from_secs(30), connection));
    }
}

fn answer(path: &str, metrics: &Metrics, standing: &Standing) -> Response<String> {
    let (status, kind, body) = match (path, standing) {
        ("/readyz", Standing::Starting | Standing::Syncing) => {
            (StatusCode::SERVICE_UNAVAILABLE, "text/plain", "not yet\n".into())
        }
        ("/healthz" | "/readyz", _) => (StatusCode::OK, "text/plain", "ok\n".into()),
        ("/metrics", Standing::Leading(context)) => (StatusCode::OK, OPENMETRICS, metrics.render(Some(context))),
        ("/metrics", _) => (StatusCode::OK, OPENMETRICS, metrics.render(None)),
        _ => (StatusCode::NOT_FOUND, "text/plain", "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(kind));
    response
}
