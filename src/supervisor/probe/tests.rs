use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::attempt::failure;
use super::*;
use crate::base::net::Stream;
use crate::protocol::{CHECK_OUTPUT_LIMIT, HttpRules, ProbeFailure, Tls};
use crate::testing::net::*;

const PATIENT: Duration = Duration::from_secs(60);

fn endpoint(port: u16) -> Endpoint {
    Endpoint { host: None, port }
}

fn get(port: u16, path: &str) -> HttpProbe {
    let (method, path) = ("GET".into(), path.into());
    let (headers, body, tls, rules, http2) = Default::default();
    HttpProbe { endpoint: endpoint(port), method, path, headers, body, tls, rules, http2 }
}

/// The reason for a failure, or "passed".
fn reason(result: ProbeResult) -> String {
    result.map_or_else(|failure| failure.reason, |()| "passed".into())
}

async fn verdict(probe: HttpProbe) -> String {
    reason(http(&probe, LOOPBACK, PATIENT).await)
}

/// `/STATUS` answers with that status, and `/STATUS?LOCATION` adds that location.
async fn obliging_server(identity: Option<&Identity>) -> u16 {
    serve_http(identity, |request| {
        let target = &target_of(request)[1..];
        let (status, location) = target.split_once('?').unwrap_or((target, ""));
        response(status.parse().unwrap(), &[("Location", location)], request)
    })
    .await
}

/// Runs `attempt` against a server that sends `greeting` and then hangs, and lets the timeout pass on a virtual
/// clock. Returns once the server has seen the connection close.
async fn against_a_hung_server<F>(greeting: &'static [u8], attempt: impl FnOnce(u16) -> F) -> ProbeFailure
where
    F: Future<Output = ProbeResult>,
{
    let (events, mut seen) = mpsc::unbounded_channel();
    let port = serve(None, move |mut stream| {
        let events = events.clone();
        async move {
            stream.read_u8().await.unwrap();
            stream.write_all(greeting).await.unwrap();
            events.send("hung").unwrap();
            _ = stream.read_to_end(&mut Vec::new()).await;
            events.send("closed").unwrap();
        }
    })
    .await;
    let (result, ()) = tokio::join!(attempt(port), async {
        assert_eq!(seen.recv().await, Some("hung"));
        // Lets the try read the greeting before the clock jumps.
        tokio::time::sleep(Duration::from_millis(20)).await;
        tokio::time::pause();
    });
    tokio::time::resume();
    assert_eq!(seen.recv().await, Some("closed"));
    result.unwrap_err()
}

#[tokio::test]
async fn tcp_passes_on_an_open_port_by_address_or_by_name() {
    let port = serve(None, async |_| {}).await;
    assert_eq!(tcp(&endpoint(port), LOOPBACK, PATIENT).await, Ok(()));
    let named = Endpoint { host: Some("localhost".into()), port };
    assert_eq!(tcp(&named, "127.0.0.2".parse().unwrap(), PATIENT).await, Ok(()));
}

#[tokio::test]
async fn a_closed_port_fails_every_kind_of_check_with_its_address() {
    let closed = ClosedPort::new();
    let expected = format!("cannot connect to 127.0.0.1:{}: connection refused", closed.port());
    assert_eq!(reason(tcp(&endpoint(closed.port()), LOOPBACK, PATIENT).await), expected);
    assert_eq!(verdict(get(closed.port(), "/")).await, expected);
    assert_eq!(health(closed.port(), "", None).await, expected);
}

#[tokio::test]
async fn a_status_below_400_passes() {
    let port = obliging_server(None).await;
    for (path, expected) in
        [("/200", "passed"), ("/204", "passed"), ("/399", "passed"), ("/400", "HTTP 400"), ("/429", "HTTP 429")]
    {
        assert_eq!(verdict(get(port, path)).await, expected, "{path}");
    }
}

#[tokio::test]
async fn the_request_has_the_method_headers_and_body_of_the_check() {
    let headers =
        [("host", "shop.test"), ("X-Two", "a"), ("X-Two", "b")].map(|(name, value)| (name.into(), value.into()));
    let port = obliging_server(None).await;
    let probe =
        HttpProbe { method: "POST".into(), headers: headers.into(), body: "ping".into(), ..get(port, "/500?a b") };
    let echo = http(&probe, LOOPBACK, PATIENT).await.unwrap_err().output;
    assert!(echo.starts_with("POST /500?a%20b HTTP/1.1  Host: shop.test  X-Two: a  X-Two: b  "), "{echo}");
    assert!(echo.ends_with("Content-Length: 4    ping"), "{echo}");

    let redirected = HttpProbe { path: "/302?/500".into(), ..probe };
    let echo = http(&redirected, LOOPBACK, PATIENT).await.unwrap_err().output;
    assert!(echo.starts_with("GET /500 HTTP/1.1  Host: shop.test") && !echo.contains("ping"), "{echo}");
}

#[tokio::test]
async fn the_path_of_the_check_is_sent_as_it_is_written() {
    let port = serve_http(None, |request| response(500, &[], target_of(request))).await;
    for (path, expected) in [("a/../b//{c}?d='e'#f", "/a/../b//{c}?d='e'"), ("/é%20", "/%C3%A9%20")] {
        assert_eq!(http(&get(port, path), LOOPBACK, PATIENT).await.unwrap_err().output, expected);
    }
}

#[tokio::test]
async fn a_header_with_a_line_break_is_never_sent() {
    let port = obliging_server(None).await;
    let probe = HttpProbe { headers: vec![("X-One".into(), "a\r\nX-Two: b".into())], ..get(port, "/200") };
    assert_eq!(verdict(probe).await, "a header is not valid");
}

#[tokio::test]
async fn only_a_301_302_or_303_to_the_same_host_is_followed() {
    let (port, other_port) = (obliging_server(None).await, obliging_server(None).await);
    for (path, expected) in [
        ("/301?/503", "HTTP 503"),
        ("/302?503", "HTTP 503"),
        ("/303?/302?/200", "passed"),
        (&format!("/302?http://127.0.0.1:{other_port}/503"), "HTTP 503"),
        (&format!("/302?http://localhost:{port}/503"), "passed"),
        ("/307?/503", "passed"),
        ("/308?/503", "passed"),
    ] {
        assert_eq!(verdict(get(port, path)).await, expected, "{path}");
    }
}

#[tokio::test]
async fn a_redirect_loop_fails_at_the_tenth() {
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let port = serve_http(None, move |_| {
        response(302, &[("Location", &format!("/{}", count.fetch_add(1, Ordering::SeqCst)))], "")
    });
    assert_eq!(verdict(get(port.await, "/")).await, "stopped after 10 redirects");
    assert_eq!(requests.load(Ordering::SeqCst), 10);
}

#[tokio::test]
async fn a_server_that_never_answers_times_out_and_is_hung_up_on() {
    let plain = against_a_hung_server(b"", async |port| http(&get(port, "/"), LOOPBACK, PATIENT).await).await;
    assert_eq!(plain.reason, "timed out after 1m waiting for an answer");
    let secure = |port| HttpProbe { tls: Some(Tls::default()), ..get(port, "/") };
    let secure = against_a_hung_server(b"", async |port| http(&secure(port), LOOPBACK, PATIENT).await).await;
    assert_eq!(secure.reason, "timed out after 1m in the TLS handshake");
    let probe = |port| GrpcProbe { endpoint: endpoint(port), service: String::new(), tls: None };
    let call = against_a_hung_server(b"", async |port| grpc(&probe(port), LOOPBACK, PATIENT).await).await;
    assert_eq!(call.reason, "timed out after 1m waiting for an answer");
}

#[tokio::test]
async fn a_body_that_never_ends_fails_at_the_timeout_with_what_had_come() {
    let attempt = async |port| http(&get(port, "/"), LOOPBACK, PATIENT).await;
    let hung = against_a_hung_server(b"HTTP/1.1 200 OK\r\n\r\ndrip", attempt).await;
    assert_eq!(hung, failure("timed out after 1m reading the body of HTTP 200", "drip"));
    assert_eq!(against_a_hung_server(b"HTTP/1.1 503 No\r\n\r\ndrip", attempt).await, failure("HTTP 503", "drip"));
}

#[tokio::test]
async fn a_flood_is_read_only_as_far_as_needed() {
    for (head, expected) in [
        ("HTTP/1.1 200 OK\r\n\r\n", "passed"),
        ("HTTP/1.1 500 No\r\nContent-Length: 9000000000\r\n\r\n", "HTTP 500"),
        ("HTTP/1.1 200 OK\r\nX-Endless: ", "the answer's headers are too large"),
    ] {
        let (totals, mut total) = mpsc::unbounded_channel();
        let port = serve(None, move |mut stream| {
            let totals = totals.clone();
            async move {
                stream.write_all(head.as_bytes()).await.unwrap();
                totals.send(tokio::io::copy(&mut tokio::io::repeat(b'x').take(64 << 20), &mut stream).await).unwrap();
            }
        });
        assert_eq!(verdict(get(port.await, "/")).await, expected);
        assert!(total.recv().await.unwrap().is_err(), "the whole flood was taken");
    }
}

#[tokio::test]
async fn output_is_short_printable_text_whatever_the_bytes() {
    let port = serve_http(None, |_| response(500, &[], b"\xff\x1b[2J\0".repeat(1000))).await;
    let failure = http(&get(port, "/"), LOOPBACK, PATIENT).await.unwrap_err();
    assert_eq!(failure.reason, "HTTP 500");
    assert!(failure.output.starts_with("\u{fffd} [2J ") && failure.output.len() <= CHECK_OUTPUT_LIMIT, "{failure:?}");
}

#[tokio::test]
async fn a_server_that_speaks_first_or_not_at_all_gets_the_same_verdict_every_time() {
    for (greeting, expected) in [
        ("HTTP/1.0 200 OK\nContent-Length: 0\n\n", "passed"),
        ("SSH-2.0-Test\r\n", "the answer is not HTTP"),
        ("", "the server closed the connection without an answer"),
    ] {
        let port =
            serve(None, move |mut stream| async move { stream.write_all(greeting.as_bytes()).await.unwrap() }).await;
        for _ in 0..20 {
            assert_eq!(verdict(get(port, "/")).await, expected);
            assert_eq!(health(port, "", None).await, "the server gave no gRPC answer");
        }
    }
}

#[tokio::test]
async fn each_https_check_verifies_by_its_own_settings() {
    let identity = Identity::signed("app.test");
    let port = obliging_server(Some(&identity)).await;
    let (ca, name) = (Some(identity.ca()), Some("app.test".to_owned()));
    let untrusted = "the server's certificate is not signed by a trusted CA";
    for (skip_verify, ca, server_name, expected) in [
        (true, None, name.clone(), "passed"),
        (false, None, name.clone(), untrusted),
        (false, ca.clone(), name.clone(), "passed"),
        (false, Some(Identity::signed("app.test").ca()), name.clone(), untrusted),
        (false, ca, None, "the server's certificate is not for 127.0.0.1"),
        (false, Some("nonsense".into()), name, "the CA holds no usable PEM certificate"),
    ] {
        let tls = Some(Tls { skip_verify, ca, server_name });
        assert_eq!(verdict(HttpProbe { tls, ..get(port, "/200") }).await, expected);
    }
    let plain = serve(None, async |mut stream| {
        stream.write_all(&response(400, &[], "")).await.unwrap();
        _ = stream.read_to_end(&mut Vec::new()).await;
    });
    let probe = HttpProbe { tls: Some(Tls::default()), ..get(plain.await, "/") };
    assert_eq!(verdict(probe).await, "the server does not speak TLS");
}

async fn health(port: u16, service: &str, tls: Option<Tls>) -> String {
    reason(grpc(&GrpcProbe { endpoint: endpoint(port), service: service.into(), tls }, LOOPBACK, PATIENT).await)
}

/// The service's name chooses the answer.
async fn health_server(stream: Stream) {
    let mut connection = h2::server::handshake(stream).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        tokio::spawn(async move {
            assert_eq!(request.uri().path(), "/grpc.health.v1.Health/Check");
            let frame = request.into_body().data().await.unwrap().unwrap();
            let head = ::http::Response::builder();
            let message = match frame.get(7..).unwrap_or_default() {
                b"" => vec![0, 0, 0, 0, 2, 8, 1],
                b"down" => vec![0, 0, 0, 0, 2, 8, 2],
                b"flood" => vec![0; 1 << 20],
                code => return drop(respond.send_response(head.header("grpc-status", code).body(()).unwrap(), true)),
            };
            let mut body = respond.send_response(head.body(()).unwrap(), false).unwrap();
            body.send_data(Bytes::from(message), false).unwrap();
            body.send_trailers([("grpc-status".parse().unwrap(), 0.into())].into_iter().collect()).unwrap();
        });
    }
}

#[tokio::test]
async fn grpc_passes_only_on_serving() {
    let port = serve(None, health_server).await;
    for (service, expected) in [
        ("", "passed"),
        ("down", "gRPC health is NOT_SERVING"),
        ("flood", "the gRPC answer is too large"),
        ("0", "the answer is not a gRPC health status"),
        ("5", "the gRPC server does not know the service"),
        ("12", "the gRPC server has no health service"),
        ("14", "gRPC status 14"),
    ] {
        assert_eq!(health(port, service, None).await, expected);
    }
    let identity = Identity::signed("127.0.0.1");
    let tls = Tls { ca: Some(identity.ca()), ..Tls::default() };
    assert_eq!(health(serve(Some(&identity), health_server).await, "", Some(tls)).await, "passed");
}

#[tokio::test]
async fn a_try_can_be_spawned_and_is_small_until_it_runs() {
    let probe = get(obliging_server(None).await, "/200");
    let attempt = async move { http(&probe, LOOPBACK, PATIENT).await };
    assert!(size_of_val(&attempt) < 1024, "{}", size_of_val(&attempt));
    assert_eq!(tokio::spawn(attempt).await.unwrap(), Ok(()));
}

#[tokio::test]
async fn a_probe_follows_every_redirect_that_the_kubelet_does_and_a_hook_passes_on_any_answer() {
    let port = obliging_server(None).await;
    for (rules, path, expected) in [
        (HttpRules::Check, "/307?/500", "passed"),
        (HttpRules::KubeletProbe, "/307?/500", "HTTP 500"),
        (HttpRules::KubeletProbe, "/302?http://elsewhere.invalid/500", "passed"),
        (HttpRules::KubeletHook, "/500", "passed"),
    ] {
        assert_eq!(verdict(HttpProbe { rules, ..get(port, path) }).await, expected, "{rules:?} {path}");
    }
}

#[tokio::test]
async fn a_probe_over_http2_is_judged_by_its_status() {
    let port = serve(None, |stream| async move {
        let mut connection = h2::server::handshake(stream).await.unwrap();
        while let Some(Ok((request, mut respond))) = connection.accept().await {
            let head = ::http::Response::builder().status(&request.uri().path()[1..]);
            respond.send_response(head.body(()).unwrap(), true).unwrap();
        }
    })
    .await;
    for (path, expected) in [("/204", "passed"), ("/503", "HTTP 503")] {
        assert_eq!(
            verdict(HttpProbe { rules: HttpRules::KubeletProbe, http2: true, ..get(port, path) }).await,
            expected
        );
    }
}
