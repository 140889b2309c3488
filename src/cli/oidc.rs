//! Keeps the token of a kubeconfig's `auth-provider: oidc` fresh, by having kubectl refresh it.
//!
//! Many issuers accept a refresh token only once. kube's own refresh does not save the new one, and so would log the
//! user out of kubectl, which does save it.

use std::process::{Command, Stdio};

use base64::prelude::*;
use http::HeaderValue;
use kube::config::AuthInfo;
use serde_json::Value;

use super::output;
use crate::base::{Millis, Moment, Now, clock, excerpt};

/// kubectl refreshes a token that has less than 10 s left.
const MARGIN_SECONDS: i64 = 5;
const RETRY: Millis = Millis::seconds(30);

pub struct Tokens {
    token: String,
    /// The flags with which kubectl uses the same cluster and user.
    flags: Vec<String>,
    /// Reads the user from the kubeconfig again.
    reread: Box<dyn Fn() -> Option<AuthInfo> + Send>,
    next_try: Moment,
}

/// The ID token of a user who has that provider. It is empty before the first refresh.
fn id_token(user: &AuthInfo) -> Option<String> {
    let provider = user.auth_provider.as_ref().filter(|provider| provider.name == "oidc")?;
    Some(provider.config.get("id-token").cloned().unwrap_or_default())
}

fn is_fresh(token: &str, now: Now) -> bool {
    let claims =
        token.split('.').nth(1).and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims.trim_end_matches('=')).ok());
    let expiry = claims.and_then(|claims| serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64());
    expiry.is_some_and(|expiry| expiry as i64 > now.wall.0.as_second() + MARGIN_SECONDS)
}

impl Tokens {
    /// Takes the provider away from a user who has it.
    pub fn take(
        user: &mut AuthInfo,
        flags: Vec<String>,
        reread: Box<dyn Fn() -> Option<AuthInfo> + Send>,
    ) -> Option<Self> {
        let token = id_token(user)?;
        user.auth_provider = None;
        Some(Self { token, flags, reread, next_try: Moment(0) })
    }

    /// The `Authorization` for a request. If no refresh succeeds it has the old token, and the server says what is wrong.
    pub fn header(&mut self) -> Option<HeaderValue> {
        let now = clock::now();
        if !is_fresh(&self.token, now) && now.moment >= self.next_try {
            if let Err(why) = self.refresh() {
                output::remark(&format!("warning: kubectl could not refresh the OIDC token: {}", excerpt(&why, 400)));
            }
            self.token = (self.reread)().as_ref().and_then(id_token).unwrap_or_default();
            // Even a refresh that succeeds can leave it stale: our clock may be ahead of the issuer's.
            if !is_fresh(&self.token, now) {
                self.next_try = now.moment + RETRY;
            }
        }
        let mut header = HeaderValue::try_from(format!("Bearer {}", self.token)).ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    /// Any request makes kubectl refresh the token and save it, and every user may make this one.
    fn refresh(&self) -> Result<(), String> {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(&self.flags).args(["get", "--raw=/version", "--request-timeout=30s"]).stdin(Stdio::null());
        let ended = kubectl.output().map_err(|error| error.to_string())?;
        if ended.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&ended.stderr).into()) }
    }
}
