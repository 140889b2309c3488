//! As much of a URL as one needs to dial it and to follow a redirect.

use std::fmt::Write;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub secure: bool,
    /// In lower case; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    /// The path and query, as they go in a request.
    pub target: String,
}

impl Url {
    pub fn new(secure: bool, host: &str, port: u16, target: &str) -> Self {
        let target = target.split('#').next().unwrap_or_default();
        let slash = if target.starts_with('/') { "" } else { "/" };
        let target = percent_encode(target, |byte| byte.is_ascii_graphic() && !b"\"<>`".contains(&byte));
        Self { secure, host: host.to_ascii_lowercase(), port, target: format!("{slash}{target}") }
    }

    /// None unless `text` is a whole `http` or `https` URL.
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let secure = match scheme.to_ascii_lowercase().as_str() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let (authority, target) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let parsed: http::uri::Authority = authority.parse().ok()?;
        let port = match authority.rsplit('@').next()?.strip_prefix(parsed.host())? {
            "" | ":" => default_port(secure),
            _ => parsed.port_u16()?,
        };
        let host = parsed.host().trim_matches(['[', ']']);
        (!host.is_empty()).then(|| Self::new(secure, host, port, target))
    }

    /// Where a `Location` header sent by this URL points. None if that is not an `http` or `https` URL.
    pub fn join(&self, location: &str) -> Option<Self> {
        let location = location.split('#').next().unwrap_or_default();
        let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));
        if path.split('/').next().is_some_and(|first| first.contains(':')) {
            return Self::parse(location);
        }
        if path.starts_with("//") {
            return Self::parse(&format!("{}:{location}", self.scheme()));
        }
        let here = self.target.split('?').next().unwrap_or_default();
        let path = match path {
            "" if query.is_empty() => return Some(self.clone()),
            "" => here.to_owned(),
            _ if path.starts_with('/') => without_dots(path),
            _ => without_dots(&format!("{}/{path}", here.rsplit_once('/').unwrap_or_default().0)),
        };
        Some(Self::new(self.secure, &self.host, self.port, &format!("{path}{query}")))
    }

    /// The value of a `Host` header.
    pub fn authority(&self) -> String {
        let whole = authority(&self.host, self.port);
        whole.strip_suffix(&format!(":{}", default_port(self.secure))).unwrap_or(&whole).to_owned()
    }

    /// The URL without its path and query, which may hold a credential.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority())
    }

    fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }
}

pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

pub fn percent_encode(text: &str, keep: impl Fn(u8) -> bool) -> String {
    text.bytes().fold(String::new(), |mut encoded, byte| {
        _ = if keep(byte) { encoded.write_char(byte.into()) } else { write!(encoded, "%{byte:02X}") };
        encoded
    })
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_read_relative_to_the_url_that_sent_it() {
        let base = Url::parse("http://app:8080/a/b?q").unwrap();
        for (location, expected) in [
            ("/c", "http://app:8080/c"),
            ("c?to=http://x/#top", "http://app:8080/a/c?to=http://x/"),
            ("../../c/.", "http://app:8080/c/"),
            ("?r", "http://app:8080/a/b?r"),
            ("", "http://app:8080/a/b?q"),
            ("/é f", "http://app:8080/%C3%A9%20f"),
            ("//other", "http://other/"),
            ("HTTPS://user@APP:443?x", "https://app/?x"),
            ("http://[::1]:81/c", "http://[::1]:81/c"),
        ] {
            let url = base.join(location).unwrap();
            assert_eq!(url.origin() + &url.target, expected, "{location}");
        }
        for location in ["ftp://app/", "mailto:a", "http://", "http://app:99999/", "http://a b/"] {
            assert_eq!(base.join(location), None, "{location}");
        }
    }
}
