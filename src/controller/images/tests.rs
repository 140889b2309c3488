use std::sync::atomic::{AtomicUsize, Ordering};

use hyper_util::client::proxy::matcher::Matcher;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::reference::Digest;
use super::*;
use crate::testing::net::*;
use crate::testing::registry::*;

/// `Images`, with a stand-in for the API server.
struct Bench {
    images: Images,
    woken: mpsc::UnboundedReceiver<Key>,
    /// By path under `/api/v1/namespaces/`.
    objects: Arc<Mutex<BTreeMap<String, Value>>>,
    api_requests: Arc<AtomicUsize>,
}

impl Bench {
    async fn new(config: Config) -> Self {
        let (objects, api_requests) = (Arc::<Mutex<BTreeMap<_, Value>>>::default(), Arc::<AtomicUsize>::default());
        let (stored, count) = (objects.clone(), api_requests.clone());
        let port = serve_http(None, move |request| {
            count.fetch_add(1, Ordering::SeqCst);
            let path = target_of(request).trim_start_matches("/api/v1/namespaces/").trim_end_matches('?');
            let (status, body) = match stored.lock().get(path) {
                Some(object) => (200, object.clone()),
                None if path.ends_with("/serviceaccounts/default") => (200, json!({})),
                None => (404, json!({"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404})),
            };
            response(status, &[("Connection", "close")], body.to_string())
        });
        let client = kube::Config::new(format!("http://127.0.0.1:{}", port.await).parse().unwrap()).try_into().unwrap();
        let (wake, woken) = mpsc::unbounded_channel();
        let images = Images::new(client, config, Arc::new(move |key| _ = wake.send(key.clone()))).unwrap();
        Self { images, woken, objects, api_requests }
    }

    async fn with_secrets() -> Self {
        Self::new(Config { read_pull_secrets: true, ca_dir: None }).await
    }

    fn put(&self, path: &str, object: Value) {
        self.objects.lock().insert(path.into(), object);
    }

    /// Looks an image up afresh for an Allocation in `namespace`.
    async fn ask(&mut self, namespace: &str, pull_secrets: &[&str], image: &str) -> Answer {
        let pull_secrets: Vec<_> = pull_secrets.iter().map(|&name| name.to_owned()).collect();
        self.images.want(&key(namespace), "default", &[], &[]);
        self.images.want(&key(namespace), "default", &pull_secrets, &[image.into()]);
        self.next_answer(namespace).await
    }

    async fn next_answer(&mut self, namespace: &str) -> Answer {
        let woken = async { while self.woken.recv().await != Some(key(namespace)) {} };
        tokio::time::timeout(Duration::from_secs(120), woken).await.expect("no wake-up came");
        self.images.answers(&key(namespace)).pop_first().unwrap().1
    }
}

fn key(namespace: &str) -> Key {
    Key { namespace: namespace.into(), name: "shop".into() }
}

#[track_caller]
fn assert_runs(answer: Answer, program: &str) {
    assert_eq!(answer.unwrap().programs["amd64"].cmd, [program]);
}

#[track_caller]
fn assert_fails(answer: Answer, cause: &str) {
    let error = answer.unwrap_err();
    assert!(error.contains(cause) && error.contains("set `command`") && !error.contains(PASSWORD), "{error}");
}

async fn skip(span: Duration) {
    tokio::time::pause();
    tokio::time::advance(span).await;
    tokio::time::resume();
}

#[tokio::test]
async fn an_index_is_pinned_and_gives_each_architecture_its_own_program() {
    let registry = Registry::start(Access::Anonymous, None).await;
    let images = [
        ("windows/amd64", json!({"Cmd": ["app.exe"]})),
        ("linux/amd64", json!({"Entrypoint": ["/init", "--"], "Cmd": ["serve"], "StopSignal": "SIGQUIT"})),
        ("linux/arm64", json!({"Entrypoint": ["/arm"]})),
        ("unknown/unknown", json!({})),
    ];
    let images = images.map(|(platform, process)| registry.image("team/app", platform, process));
    let index = registry.index("team/app", &images);
    let image = registry.tag("team/app", &index);
    let expected = ResolvedImage {
        pinned: format!("{image}@{}", index["digest"].as_str().unwrap()),
        programs: serde_json::from_value(json!({
            "amd64": {"entrypoint": ["/init", "--"], "cmd": ["serve"], "stopSignal": "SIGQUIT"},
            "arm64": {"entrypoint": ["/arm"]},
        }))
        .unwrap(),
    };
    let mut bench = Bench::new(Config::default()).await;
    assert_eq!(bench.ask("a", &[], &image).await.as_ref(), Ok(&expected));

    registry.tag("team/app", &images[0]);
    assert_eq!(bench.ask("a", &[], &expected.pinned).await, Ok(expected), "a digest overrules the tag");
    skip(lookup::TAG_LIFETIME).await;
    assert_fails(bench.ask("a", &[], &image).await, "nothing for Linux");
    assert_fails(bench.ask("a", &[], &format!("{image}-missing")).await, "HTTP 404: the image was not found");
    assert_fails(bench.ask("a", &[], "Not An Image").await, "not a valid image reference");
}

#[tokio::test]
async fn a_tag_is_fetched_once_then_revalidated_and_follows_a_push() {
    let registry = Registry::start(Access::Anonymous, None).await;
    let image = registry.simple("app", "old");
    let mut bench = Bench::new(Config::default()).await;
    for namespace in ["a", "b"] {
        assert_runs(bench.ask(namespace, &[], &image).await, "old");
    }
    skip(lookup::TAG_LIFETIME).await;
    assert_runs(bench.ask("b", &[], &image).await, "old");
    assert_eq!(registry.log_with("\"HEAD /v2/app/manifests/1").matches("\"GET /v2/app/manifests/").count(), 1);

    registry.simple("app", "new");
    skip(lookup::TAG_LIFETIME).await;
    assert_runs(bench.ask("b", &[], &image).await, "new");
    bench.images.want(&key("a"), "default", &[], std::slice::from_ref(&image));
    assert_runs(bench.images.answers(&key("a"))[&image].clone(), "old");
}

#[tokio::test]
async fn a_password_opens_the_image_for_its_own_namespace_only() {
    let registry = Registry::start(Access::Password, None).await;
    let image = registry.simple("app", "secret");
    let mut bench = Bench::with_secrets().await;
    bench.put("a/secrets/stale", pull_secret(&registry.address, "expired"));
    bench.put("a/secrets/login", pull_secret(&registry.address, PASSWORD));
    assert_runs(bench.ask("a", &["absent", "stale", "login"], &image).await, "secret");

    assert_fails(bench.ask("a", &["stale"], &image).await, "HTTP 401: the image does not exist, or the pull secret");
    assert_fails(bench.ask("b", &["login"], &image).await, "needs a pull secret (Secret login does not exist)");
    assert_fails(bench.ask("b", &["../../a/secrets/login"], &image).await, "has an invalid name");

    bench.put("c/serviceaccounts/default", json!({"imagePullSecrets": [{"name": "late"}]}));
    assert_fails(bench.ask("c", &[], &image).await, "Secret late does not exist");
    bench.put("c/secrets/late", pull_secret(&registry.address, PASSWORD));
    skip(LONGEST_PAUSE).await;
    assert_runs(bench.next_answer("c").await, "secret");
}

#[tokio::test]
async fn secrets_are_not_read_unless_that_is_allowed() {
    let registry = Registry::start(Access::Password, None).await;
    let mut bench = Bench::new(Config::default()).await;
    bench.put("a/secrets/login", pull_secret(&registry.address, PASSWORD));
    assert_fails(bench.ask("a", &["login"], &registry.simple("app", "x")).await, "not set up to read pull secrets");
    assert_eq!(bench.api_requests.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_token_service_is_asked_with_the_login_or_without() {
    let registry = Registry::start(Access::Token, None).await;
    let (public, private) = (registry.simple("public", "open"), registry.simple("private", "closed"));
    let mut bench = Bench::with_secrets().await;
    bench.put("a/secrets/login", pull_secret(&registry.address, PASSWORD));
    bench.put("a/secrets/stale", pull_secret(&registry.address, "expired"));
    assert_runs(bench.ask("a", &[], &public).await, "open");
    assert_runs(bench.ask("a", &["login"], &private).await, "closed");
    assert_fails(bench.ask("a", &[], &private).await, "needs a pull secret");
    assert_fails(bench.ask("a", &["stale"], &private).await, "the pull secret does not give access");
}

#[tokio::test]
async fn a_private_ca_is_trusted_once_it_is_in_the_directory() {
    for identity in [Identity::signed("127.0.0.1"), Identity::self_signed("127.0.0.1")] {
        let registry = Registry::start(Access::Anonymous, Some(&identity)).await;
        let cas = tempfile::tempdir().unwrap();
        let mut bench = Bench::new(Config { ca_dir: Some(cas.path().into()), ..Config::default() }).await;
        assert_fails(bench.ask("a", &[], &registry.simple("app", "x")).await, "not signed by a trusted CA");
        std::fs::write(cas.path().join("corp.crt"), identity.ca()).unwrap();
        skip(LONGEST_PAUSE).await;
        assert_runs(bench.next_answer("a").await, "x");
    }
}

#[tokio::test]
async fn a_remote_registry_is_reached_through_the_proxy_and_only_over_tls() {
    let identity = Identity::signed("registry.test");
    let secure = Registry::start(Access::Anonymous, Some(&identity)).await;
    let plain = Registry::start(Access::Anonymous, None).await;
    secure.simple("app", "x");
    plain.simple("app", "x");
    let routes = Arc::new([("registry.test:443", secure.address.clone()), ("plain.test:443", plain.address.clone())]);
    let proxy = serve(None, move |mut stream| {
        let routes = routes.clone();
        async move {
            let request = read_request(&mut stream).await.unwrap();
            let (_, address) =
                routes.iter().find(|(name, _)| request.starts_with(&format!("CONNECT {name} "))).unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            _ = tokio::io::copy_bidirectional(&mut stream, &mut tokio::net::TcpStream::connect(address).await.unwrap())
                .await;
        }
    });
    let mut bench = Bench::new(Config { ca_dir: Some(identity.file("")), ..Config::default() }).await;
    let proxies = Matcher::builder().https(format!("http://127.0.0.1:{}", proxy.await)).build();
    Arc::get_mut(&mut bench.images.shared).unwrap().lookups.proxies = proxies;
    assert_runs(bench.ask("a", &[], "registry.test/app:1").await, "x");
    assert_fails(bench.ask("a", &[], "plain.test/app:1").await, "plain.test: the server does not speak TLS");
}

/// A registry of our own making, and a bench that trusts it. Returns the name of an image there.
async fn mock(answer: impl Fn(&str) -> Vec<u8> + Send + Sync + 'static) -> (Bench, String, Identity) {
    let identity = Identity::signed("127.0.0.1");
    let address = format!("127.0.0.1:{}", serve_http(Some(&identity), answer).await);
    let bench = Bench::new(Config { read_pull_secrets: true, ca_dir: Some(identity.file("")) }).await;
    bench.put("a/secrets/login", pull_secret(&address, PASSWORD));
    (bench, format!("{address}/app:1"), identity)
}

#[tokio::test]
async fn a_429_is_shown_and_its_retry_after_is_kept_by_every_waiter() {
    let registry = Registry::start(Access::Anonymous, None).await;
    registry.simple("app", "x");
    let (address, requests) = (registry.address.clone(), Arc::<AtomicUsize>::default());
    let count = requests.clone();
    let (mut bench, image, _identity) = mock(move |request| match count.fetch_add(1, Ordering::SeqCst) {
        0 => response(429, &[("Retry-After", "600")], ""),
        _ => response(307, &[("Location", &format!("http://{address}{}", target_of(request)))], ""),
    })
    .await;
    assert_fails(bench.ask("a", &[], &image).await, "HTTP 429: too many requests");
    skip(Duration::from_secs(300)).await;
    assert_fails(bench.ask("b", &[], &image).await, "HTTP 429");
    assert_eq!(requests.load(Ordering::SeqCst), 1);
    skip(Duration::from_secs(300)).await;
    assert_runs(bench.next_answer("b").await, "x");
}

#[tokio::test]
async fn a_login_does_not_follow_a_redirect_to_another_server() {
    let (heard, mut requests) = mpsc::unbounded_channel();
    let storage = serve_http(None, move |request| {
        heard.send(request.to_owned()).unwrap();
        response(401, &[("WWW-Authenticate", "Basic realm=storage")], "")
    });
    let location = format!("http://127.0.0.1:{}/", storage.await);
    let (mut bench, image, _identity) = mock(move |request| match header_of(request, "Authorization") {
        None => response(401, &[("WWW-Authenticate", "Basic realm=registry")], ""),
        Some(_) => response(307, &[("Location", &location)], ""),
    })
    .await;
    assert_fails(bench.ask("a", &["login"], &image).await, "HTTP 401");
    assert_eq!(header_of(&requests.recv().await.unwrap(), "Authorization"), None);
}

#[tokio::test]
async fn a_login_does_not_reach_another_server_that_redirects_to_itself() {
    let storage = serve_http(None, |request| match (target_of(request), header_of(request, "Authorization")) {
        (_, Some(_)) => response(500, &[], ""),
        ("/", None) => response(307, &[("Location", "/again")], ""),
        (_, None) => response(410, &[], ""),
    });
    let location = format!("http://user:password@127.0.0.1:{}/", storage.await);
    let (mut bench, image, _identity) = mock(move |request| match header_of(request, "Authorization") {
        None => response(401, &[("WWW-Authenticate", "Basic realm=registry")], ""),
        Some(_) => response(307, &[("Location", &location)], ""),
    })
    .await;
    assert_fails(bench.ask("a", &["login"], &image).await, "HTTP 410");
}

#[tokio::test]
async fn a_connection_that_fails_is_explained_in_fixed_words() {
    let closed = ClosedPort::new();
    let address = format!("127.0.0.1:{}", closed.port());
    let mut bench = Bench::new(Config::default()).await;
    let refused = format!("{address}: cannot connect to {address}: connection refused");
    assert_fails(bench.ask("a", &[], &format!("{address}/app")).await, &refused);
    let rude = format!("localhost:{}/app", serve(None, async |_| {}).await);
    assert_fails(bench.ask("a", &[], &rude).await, "closed the connection without an answer");
    for (answer, cause) in [("SSH-2.0\r\n", "the answer is not HTTP"), ("", "closed the connection without an answer")]
    {
        let (mut bench, image, _identity) = mock(move |_| answer.into()).await;
        assert_fails(bench.ask("a", &[], &image).await, cause);
    }
}

#[tokio::test]
async fn a_proxy_gets_its_login_and_its_refusal_is_shown() {
    let proxy = serve_http(None, |request| match request.contains("Basic YTpi") {
        true => response(403, &[], ""),
        false => response(407, &[], ""),
    })
    .await;
    let closed = ClosedPort::new();
    for (address, cause) in [
        (format!("http://127.0.0.1:{proxy}"), "registry.test: tunnel error: proxy authorization required".into()),
        (format!("http://a:b@127.0.0.1:{proxy}"), "registry.test: tunnel error: unsuccessful".into()),
        (format!("socks5://127.0.0.1:{proxy}"), "HTTPS_PROXY is not an HTTP proxy".into()),
        (format!("http://127.0.0.1:{}", closed.port()), format!("cannot connect to 127.0.0.1:{}", closed.port())),
    ] {
        let mut bench = Bench::new(Config::default()).await;
        Arc::get_mut(&mut bench.images.shared).unwrap().lookups.proxies = Matcher::builder().https(address).build();
        assert_fails(bench.ask("a", &[], "registry.test/app:1").await, &cause);
    }
}

#[tokio::test]
async fn a_challenge_after_a_redirect_is_answered_without_the_login() {
    let registry = Registry::start(Access::Token, None).await;
    registry.simple("public", "open");
    registry.simple("private", "closed");
    let address = registry.address.clone();
    let (mut bench, image, _identity) = mock(move |request| {
        let target = target_of(request).replace("/app/", "/public/");
        response(307, &[("Location", &format!("http://{address}{target}"))], "")
    })
    .await;
    assert_runs(bench.ask("a", &["login"], &image).await, "open");
    assert_fails(bench.ask("a", &["login"], &image.replace("/app:", "/private:")).await, "HTTP 401");
}

#[tokio::test]
async fn the_silent_registries_of_one_namespace_hold_up_no_other_namespace() {
    let (opened, mut connections) = mpsc::unbounded_channel();
    let mut stuck = Vec::new();
    for _ in 0..10 {
        let opened = opened.clone();
        let port = serve(None, move |mut stream| {
            opened.send(()).unwrap();
            async move { _ = stream.read_to_end(&mut Vec::new()).await }
        });
        let port = port.await;
        stuck.extend((0..8).map(|tag| format!("127.0.0.1:{port}/app:{tag}")));
    }
    let registry = Registry::start(Access::Anonymous, None).await;
    let mut bench = Bench::new(Config::default()).await;
    bench.images.want(&key("slow"), "default", &[], &stuck);
    for _ in 0..AT_ONCE_FOR_A_NAMESPACE {
        connections.recv().await.unwrap();
    }
    assert_runs(bench.ask("a", &[], &registry.simple("app", "x")).await, "x");
    assert!(bench.images.answers(&key("slow")).is_empty() && connections.is_empty());
}

#[tokio::test]
async fn a_registry_that_talks_nonsense_gets_a_plain_error_that_quotes_no_body() {
    let wrong_digest = json!({"config": {"digest": Digest::of(b"other").to_string()}}).to_string();
    for (answer, cause) in [
        (response(200, &[], PASSWORD), "not an OCI or Docker v2 manifest"),
        (response(500, &[], PASSWORD), "answered HTTP 500"),
        (response(200, &[], vec![b' '; 2 << 20]), "over 1 MiB"),
        (response(200, &[], wrong_digest), "has another digest"),
        (response(302, &[("Location", "/again")], ""), "redirects without end"),
        (response(401, &[("WWW-Authenticate", "Bearer realm=\"http://auth.test\"")], ""), "which is not HTTPS"),
    ] {
        let (mut bench, image, _identity) = mock(move |_| answer.clone()).await;
        assert_fails(bench.ask("a", &["login"], &image).await, cause);
    }
}

#[tokio::test]
async fn a_silent_registry_holds_up_no_other_and_is_let_go_of() {
    let (events, mut seen) = mpsc::unbounded_channel();
    let silent = serve(None, move |mut stream| {
        let events = events.clone();
        async move {
            events.send("opened").unwrap();
            _ = stream.read_to_end(&mut Vec::new()).await;
            _ = events.send("closed");
        }
    })
    .await;
    let registry = Registry::start(Access::Anonymous, None).await;
    let mut bench = Bench::new(Config::default()).await;
    let stuck: Vec<_> = (0..100).map(|tag| format!("127.0.0.1:{silent}/app:{tag}")).collect();
    bench.images.want(&key("slow"), "default", &[], &stuck);
    for _ in 0..8 {
        assert_eq!(seen.recv().await, Some("opened"));
    }
    assert_runs(bench.ask("a", &[], &registry.simple("app", "x")).await, "x");
    assert!(bench.images.answers(&key("slow")).is_empty() && seen.is_empty());

    bench.images.want(&key("slow"), "default", &[], &stuck[..1]);
    for _ in 0..7 {
        assert_eq!(seen.recv().await, Some("closed"));
    }
    skip(transport::TIMEOUT).await;
    assert_fails(bench.next_answer("slow").await, "did not answer within 30s");
}
