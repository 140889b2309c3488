//! The plugin with a kubeconfig whose user has `auth-provider: oidc`, against an issuer and an API server of the test's.

use std::fs;
use std::sync::{Arc, Mutex, OnceLock};

use base64::prelude::*;
use serde_json::json;

use crate::harness::*;

fn token(seconds_left: i64) -> String {
    let claims = json!({"exp": jiff::Timestamp::now().as_second() + seconds_left});
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

#[test]
fn an_expired_token_is_refreshed_once_and_the_new_refresh_token_is_saved() {
    let (test, fresh) = (Test::start(), token(3600));
    let (url, forms) = (Arc::new(OnceLock::<String>::new()), Arc::new(Mutex::new(Vec::new())));
    let (own_url, seen, issued) = (url.clone(), forms.clone(), fresh.clone());
    let server = HttpsServer::start(&test, move |path, request| match path {
        "/.well-known/openid-configuration" => Some(json!({"token_endpoint": format!("{}/token", own_url.get()?)})),
        "/token" => {
            seen.lock().unwrap().push(request["form"].to_string());
            Some(json!({"access_token": "a", "token_type": "Bearer", "id_token": issued, "refresh_token": "second"}))
        }
        _ if request["authorization"] != format!("Bearer {issued}") => None,
        _ => Some(
            json!({"apiVersion": ALLOCATION.0, "kind": ALLOCATION.1, "metadata": {"name": "a"}, "spec": {"stop": true}}),
        ),
    });
    let url = url.get_or_init(|| format!("https://{}", server.address));
    let authority = BASE64_STANDARD.encode(&server.certificate);
    // A public client, with no secret, and an issuer with a private authority.
    let provider = json!({"name": "oidc", "config": {
        "idp-issuer-url": url, "idp-certificate-authority-data": authority, "client-id": "kubectl",
        "id-token": token(-60), "refresh-token": "first",
    }});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": url, "insecure-skip-tls-verify": true}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"auth-provider": provider}}],
    });
    let file = test.trace.shared("kubeconfig");
    fs::write(&file, kubeconfig.to_string()).unwrap();
    for _ in 0..2 {
        // Only the server's answer can tell it this.
        let said = try_run("kubectl", &["alloc", "timeline", "a", "--kubeconfig", file.to_str().unwrap()]).unwrap_err();
        assert!(said.starts_with("error: a has had no pod yet"), "{said}");
    }
    let (forms, saved) = (forms.lock().unwrap(), fs::read_to_string(file).unwrap());
    assert!(forms.len() == 1 && forms[0].contains("refresh_token=first"), "{forms:?}");
    assert!(saved.contains("refresh-token: second") && saved.contains(&fresh), "{saved}");
}
