//! The URLs that a server may send us to: `http` or `https`, with no login and no fragment. Pure.

use http::{HeaderMap, header};
use url::Url;

/// Reads a whole URL.
pub fn parse_url(text: &str) -> Option<Url> {
    restrict(Url::parse(text).ok()?)
}

/// Where the `Location` header of an answer from `base` points.
pub fn redirect_target(base: &Url, headers: &HeaderMap) -> Option<Url> {
    restrict(base.join(&String::from_utf8_lossy(headers.get(header::LOCATION)?.as_bytes())).ok()?)
}

fn restrict(mut url: Url) -> Option<Url> {
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    url.set_fragment(None);
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// `host:port`, with brackets around an IPv6 address.
pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_read_relative_to_the_url_that_sent_it() {
        let base = parse_url("http://app:8080/a/b?q").unwrap();
        let join = |location: &str| {
            redirect_target(&base, &HeaderMap::from_iter([(header::LOCATION, location.as_bytes().try_into().unwrap())]))
        };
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
            assert_eq!(join(location).unwrap().as_str(), expected, "{location}");
        }
        for location in ["ftp://app/", "mailto:a", "http://", "http://app:99999/", "http://a b/"] {
            assert_eq!(join(location), None, "{location}");
        }
    }
}
